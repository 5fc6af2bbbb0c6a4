/// A service that has shown its key to the KDC. Making one blocks, as does every use, and uses take turns.
package struct Login: Sendable {
  private let principal: Principal
  private let credential: GSSAPI.Credential

  package init(as principal: Principal, keytab: String) throws(KerberosError) {
    self.principal = principal
    credential = try GSSAPI.Credential(of: principal, keytab: keytab)
  }

  /// In seconds from when it was made. No ticket that it gets lasts longer.
  package var lifetime: Int { Int(credential.lifetime) }

  /// Throws unless the keytab holds a key of the principal. No KDC is asked.
  package static func checkKey(of principal: Principal, inKeytab path: String) throws(KerberosError) {
    try KRB5.Library().findKey(of: principal, inKeytab: path)
  }

  /// Whether the KDC is Active Directory's, which finds users by their UPNs. No message says so, but it ignores letter
  /// case in names, and MIT's and Heimdal's KDCs don't. Only "no such name" counts as a no.
  package func isWithActiveDirectory() throws(KerberosError) -> Bool {
    guard let name = principal.inOtherCase else { return true }
    do {
      _ = try GSSAPI.Credential(of: name, impersonatedBy: credential)
      return true
    } catch {
      guard error.isOfUnknownClient else { throw error }
      return false
    }
  }

  /// Constrained delegation.
  package func ticket(of user: Principal, for service: Principal) throws(KerberosError) -> Ticket {
    try Ticket(for: service, with: GSSAPI.Credential(of: user, impersonatedBy: credential))
  }
}
