/// Why there is no ticket or token. The description names principals and files, and never holds a key.
package struct KerberosError: Error, Sendable, CustomStringConvertible {
  package enum Kind: String, CaseIterable, Sendable {
    /// The KDC said no.
    case refused
    /// No KDC answered.
    case unavailable
    /// The fault is on this side.
    case failed
  }

  package let kind: Kind
  package let description: String
  /// Set if a KDC has no entry for the server, which no other password or login would change.
  package internal(set) var isOfUnknownService = false
  /// Set if a KDC has no entry for the one who logs in, or in whose name a ticket was asked for.
  package internal(set) var isOfUnknownClient = false

  package init(_ kind: Kind, _ description: String) {
    self.kind = kind
    self.description = description
  }
}
