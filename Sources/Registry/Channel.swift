import SallyportCrypto
import SallyportWire

/// What lets an application server address a push channel: 160 random bits. Only its hash identifies the channel.
package struct ChannelToken: Sendable {
  package let text: String

  package init() {
    text = randomText(count: 32)
  }

  package init(_ text: String) {
    self.text = text
  }

  var hash: String { Digest(of: text.utf8Span.span).hex }
}

/// A push channel's row. Times are in seconds since 1970.
package struct Channel: Sendable {
  /// Never used twice, and no secret.
  package let number: Int
  package let device: String
  package let name: String?
  package let created: Int
  /// The id of its latest message. Ids count from 1.
  package let lastID: Int
  /// The messages that are neither acknowledged nor expired.
  package let queuedCount: Int
  package let queuedBytes: Int
  package let hasPingAddress: Bool
  /// Why the last ping failed, if it did.
  package let pingFailure: Int?
  /// Grows with each ping that fails.
  package let pingFailureCount: Int
}

package struct ChannelMessage: Sendable {
  package let id: Int
  package let payload: [UInt8]
}

/// A ping that one process has taken upon itself.
package struct DuePing: Sendable {
  package let channel: Int
  package let device: String
  package let url: String
  package let token: ChannelToken
}
