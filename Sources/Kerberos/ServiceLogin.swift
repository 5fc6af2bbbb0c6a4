/// A service's login to the KDC with its keytab. Creating one blocks, as does every use, and concurrent uses run one at
/// a time.
package struct ServiceLogin: Sendable {
  private let principal: Principal
  private let keytab: String
  private let credential: GSSAPI.Credential

  package init(as principal: Principal, keytab: String) throws(KerberosError) {
    self.principal = principal
    self.keytab = keytab
    credential = try GSSAPI.Credential(of: principal, keytab: keytab)
  }

  /// The lifetime in seconds, counted from when it was made. No ticket that it gets lasts longer.
  package var lifetime: Int { Int(credential.lifetime) }

  /// Throws unless the keytab holds a key of the principal. No KDC is asked.
  package static func checkKey(of principal: Principal, inKeytab path: String) throws(KerberosError) {
    try KRB5.Context().findKey(of: principal, inKeytab: path)
  }

  /// Whether the KDC is Active Directory's, which finds users by their UPNs. No message says so, but it ignores letter
  /// case in names, and MIT's and Heimdal's KDCs don't. Only "no such name" counts as a no.
  package func isActiveDirectory() throws(KerberosError) -> Bool {
    guard let name = principal.withSwappedCase else { return true }
    do {
      _ = try GSSAPI.Credential(of: name, impersonatedBy: credential)
      return true
    } catch {
      guard error.isUnknownClient else { throw error }
      return false
    }
  }

  /// Gets a user's ticket for a service, by constrained delegation.
  package func ticket(of user: Principal, for service: Principal) throws(KerberosError) -> DelegatedTicket {
    try DelegatedTicket(for: service, with: impersonate(user))
  }

  /// Gets a credential in a user's name.
  ///
  /// Active Directory writes a UPN into the ticket as it was asked for. Windows goes by the PAC, but other servers go
  /// by that name, and know the user as `account@REALM`. So the ticket is asked for again, under the name that the PAC
  /// gives.
  private func impersonate(_ user: Principal) throws(KerberosError) -> GSSAPI.Credential {
    let asGiven = try GSSAPI.Credential(of: user, impersonatedBy: credential)
    guard user.isEnterpriseName, let owner = try? account(of: asGiven) else { return asGiven }
    let byAccount = try GSSAPI.Credential(of: owner.principal, impersonatedBy: credential)
    return try account(of: byAccount) == owner ? byAccount : asGiven
  }

  /// Reads the account from the PAC of a user's ticket. The ticket of S4U2Self is meant for this service, so the keytab
  /// opens it, unless it lacks that cipher's key.
  private func account(of user: GSSAPI.Credential) throws(KerberosError) -> PACAccount? {
    let token = try user.token(for: principal, channelBinding: nil).bytes
    let client = try GSSAPI.Credential(acceptingAs: principal, keytab: keytab).client(of: token)
    guard let info = client.attribute(PACAccount.attribute), let realm = client.realm else { return nil }
    return PACAccount(info, realm: realm)
  }
}
