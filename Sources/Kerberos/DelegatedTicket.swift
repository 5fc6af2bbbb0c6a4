/// One user's ticket for one service, obtained by constrained delegation.
package struct DelegatedTicket: Sendable {
  /// The lifetime in seconds, counted from when it was made.
  package let lifetime: Int

  private let credential: GSSAPI.Credential
  private let service: Principal

  init(for service: Principal, with credential: GSSAPI.Credential) throws(KerberosError) {
    self.credential = credential
    self.service = service
    lifetime = try credential.token(for: service, channelBinding: nil).lifetime
  }

  /// Returns a new token for `Authorization: Negotiate`. A server accepts each only once. While the ticket lasts, no
  /// KDC is asked.
  /// - Parameter channelBinding: That of the TLS connection on which it will be sent.
  package func newToken(channelBinding: [UInt8]?) throws(KerberosError) -> [UInt8] {
    SPNEGO.negTokenInit(try credential.token(for: service, channelBinding: channelBinding).bytes)
  }
}
