/// A service that has shown its key to the KDC. Making one blocks, as does every use, and uses take turns.
package struct Login: Sendable {
  private let credential: GSSAPI.Credential

  package init(as principal: Principal, keytab: String) throws(KerberosError) {
    credential = try GSSAPI.Credential(of: principal, keytab: keytab)
  }

  /// In seconds from when it was made. No ticket that it gets lasts longer.
  package var lifetime: Int { Int(credential.lifetime) }

  /// Throws unless the keytab holds a key of the principal. No KDC is asked.
  package static func checkKey(of principal: Principal, inKeytab path: String) throws(KerberosError) {
    try KRB5.Library().findKey(of: principal, inKeytab: path)
  }

  /// Constrained delegation.
  package func ticket(of user: Principal, for service: Principal) throws(KerberosError) -> Ticket {
    try Ticket(for: service, with: GSSAPI.Credential(of: user, impersonatedBy: credential))
  }
}
