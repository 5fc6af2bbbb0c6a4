/// A ticket that a user holds, as a value that outlasts the process: the one from a login, or one for a service.
package struct UserTicket: Sendable {
  /// The ticket and its session key, as an entry of a credential cache of version 4.
  package let bytes: [UInt8]
  /// The end of its validity, in seconds since 1970, on this machine's clock.
  package let expiry: Int
  /// The seconds by which the KDC's clock is ahead.
  package let clockOffset: Int

  package init(bytes: [UInt8], expiry: Int, clockOffset: Int) {
    self.bytes = bytes
    self.expiry = expiry
    self.clockOffset = clockOffset
  }

  /// Returns a new token for `Authorization: Negotiate`. A server accepts each only once.
  package func newToken(channelBinding: [UInt8]?) throws(KerberosError) -> [UInt8] {
    let credential = try KRB5.Credential(bytes, in: KRB5.Context(clockOffset: clockOffset))
    return SPNEGO.negTokenInit(SPNEGO.gssToken(of: try credential.apRequest(channelBinding: channelBinding)))
  }
}
