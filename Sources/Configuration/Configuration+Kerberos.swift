package import SallyportKerberos
package import SallyportWire

extension Configuration {
  package struct Kerberos: Equatable, Sendable {
    package let keytab: String
    /// Makes a new key a change of the section.
    let keytabDigest: Digest
    package let principal: Principal
    package let users: UserMapping
    /// How long a request waits for its ticket.
    package let timeout: Interval
  }
}
