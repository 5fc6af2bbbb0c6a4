import SallyportCrypto
import SallyportWire

/// The secret that lets an application server address a push channel: 160 random bits. The channel is looked up by its
/// hash.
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
  /// The channel's number, which is never reused and is not secret.
  package let number: Int
  package let device: String
  package let name: String?
  package let created: Int
  /// The id of its latest message. Ids count from 1.
  package let lastID: Int
  /// The number of messages that are neither acknowledged nor expired.
  package let queuedCount: Int
  package let queuedBytes: Int
  package let hasPingAddress: Bool
  /// The code for why the last ping failed, if it did.
  package let pingFailure: Int?
  /// The number of pings that have failed.
  package let pingFailureCount: Int
}

/// A message in a push channel's queue.
package struct ChannelMessage: Sendable {
  package let id: Int
  package let payload: [UInt8]
}

/// A ping that one process has claimed, so that no other sends it.
package struct DuePing: Sendable {
  package let channel: Int
  package let device: String
  package let url: String
  package let token: ChannelToken
}
