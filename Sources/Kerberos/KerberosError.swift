/// A failure to get a ticket or a token. The description names principals and files, and never holds a key.
package struct KerberosError: Error, Sendable, CustomStringConvertible {
  package enum Kind: String, CaseIterable, Sendable {
    /// The KDC refused the request.
    case refused
    /// No KDC answered.
    case unavailable
    /// The failure is local.
    case failed
  }

  package let kind: Kind
  package let description: String
  /// Whether the KDC has no entry for the server, which no other password or login would change.
  package internal(set) var isUnknownService = false
  /// Whether the KDC has no entry for the principal that logs in, or in whose name a ticket was asked for.
  package internal(set) var isUnknownClient = false

  package init(_ kind: Kind, _ description: String) {
    self.kind = kind
    self.description = description
  }
}
