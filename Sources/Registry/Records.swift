package import SallyportCrypto
package import SallyportPolicy
import SallyportWire

/// An access key or an unlock key: 15 letters and digits, which hold 75 random bits. Only its hash is stored.
package struct TypedKey: Sendable {
  package let text: String

  package init() {
    text = randomText(count: 15)
  }

  /// Letter case, spaces and dashes of any kind make no difference.
  package init(typed: String) {
    text = typed.lowercased().filter { $0.isLetter || $0.isNumber }
  }

  var hash: String { Digest(of: text.utf8Span.span).hex }
}

/// What an access key gives to whoever types it. Times are in seconds since 1970.
package struct AccessKey: Sendable {
  package enum State: String, Sendable {
    case unused, used, revoked, expired
  }

  package let id: String
  package let user: String
  package let groups: [String]
  /// Nil for any app.
  package let app: String?
  package let created: Int
  package let expiry: Int
  var isRevoked = false
  /// The one that it activated.
  package internal(set) var device: String?

  package func state(at now: Int) -> State {
    device != nil ? .used : isRevoked ? .revoked : now >= expiry ? .expired : .unused
  }
}

package struct AuditEntry: Sendable {
  package let number: Int
  package let time: Int
  package let actor: String
  package let action: String
  package let subject: String?
  package let detail: String?
}

package struct DatedSigningKey: Sendable {
  package let key: SigningKey
  package let signsFrom: Int

  package init(_ key: SigningKey, signsFrom: Int) {
    self.key = key
    self.signsFrom = signsFrom
  }
}

/// What has been written since a process last looked.
package struct ChangedRows: Sendable {
  /// Whether these are all the devices and users that there are.
  package let isWhole: Bool
  package let devices: [RegisteredDevice]
  package let users: [(name: String, isDisabled: Bool)]
  /// All of them, oldest first.
  package let signingKeys: [DatedSigningKey]
}

/// A part of a list, in the order of its ids.
package struct PageRequest: Sendable {
  package let after: String?
  package let limit: Int

  package init(after: String?, limit: Int) {
    self.after = after
    self.limit = limit
  }
}
