/// A ticket that a user holds, as a value that outlasts the process: the one from a login, or one for a service.
package struct UserTicket: Sendable {
  /// With the session key, as an entry of a credential cache of version 4.
  package let bytes: [UInt8]
  /// In seconds since 1970, on this machine's clock.
  package let expiry: Int
  /// The seconds by which the KDC's clock is ahead.
  package let clockOffset: Int

  package init(bytes: [UInt8], expiry: Int, clockOffset: Int) {
    self.bytes = bytes
    self.expiry = expiry
    self.clockOffset = clockOffset
  }

  /// For `Authorization: Negotiate`. A server takes each only once.
  package func newToken(channelBinding: [UInt8]?) throws(KerberosError) -> [UInt8] {
    let credential = try KRB5.Credential(bytes, in: KRB5.Library(clockOffset: clockOffset))
    return SPNEGO.offer(SPNEGO.token(of: try credential.request(channelBinding: channelBinding)))
  }
}
