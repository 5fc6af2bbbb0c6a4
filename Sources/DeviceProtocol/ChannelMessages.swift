// The JSON bodies of the push channel endpoints. A member's name is its key on the wire.

/// The body of `openChannel`.
package struct OpenChannelRequest: Codable, Equatable, Sendable {
  package let name: String?

  package init(name: String?) {
    self.name = name
  }
}

/// The response to `openChannel`. The app passes both members to its server.
package struct OpenChannelResponse: Codable, Equatable, Sendable {
  package let token: String
  package let host: String

  package init(token: String, host: String) {
    self.token = token
    self.host = host
  }
}

/// The body of `acknowledge`, which frees every message up to an id.
package struct AcknowledgementRequest: Codable, Equatable, Sendable {
  /// The id of the last message that was handled. It is nil if the device sent a text that is not a number.
  package let id: Int?

  package init(id: Int) {
    self.id = id
  }

  /// Takes the id as a number or as text, since an `EventSource` gives it as text.
  package init(from decoder: any Decoder) throws {
    let members = try decoder.container(keyedBy: CodingKeys.self)
    id = try (try? members.decode(Int.self, forKey: .id)) ?? Int(members.decode(String.self, forKey: .id))
  }
}

/// The response to `acknowledge`.
package struct AcknowledgementResponse: Codable, Equatable, Sendable {
  /// The number of messages that left the queue.
  package let freed: Int

  package init(freed: Int) {
    self.freed = freed
  }
}

/// The response to `closeChannel`.
package struct CloseChannelResponse: Codable, Equatable, Sendable {
  /// The number of messages that were still queued.
  package let dropped: Int

  package init(dropped: Int) {
    self.dropped = dropped
  }
}
