package import FoundationEssentials

/// A message between two apps. A member's name is its key on the wire, and a member that is added must be optional.
package protocol BrokerMessage: Codable, Equatable, Sendable {
  /// The most bytes that the message may have as JSON.
  static var sizeLimit: Int { get }
  /// Whether its members keep to their limits. A message that doesn't is neither sent nor taken.
  var isValid: Bool { get }
}

extension BrokerMessage {
  package static var sizeLimit: Int { 32 << 10 }
  package var isValid: Bool { true }
}

/// The form of a message on a connection: its length in four bytes, the most significant first, and then its JSON.
package enum BrokerFrame {
  package static func encode<Message: BrokerMessage>(_ message: Message) throws(BrokerError) -> Data {
    let encoder = JSONEncoder()
    encoder.outputFormatting = .withoutEscapingSlashes
    guard message.isValid, let json = try? encoder.encode(message) else { throw .malformed }
    guard json.count <= Message.sizeLimit else { throw .tooLarge }
    return withUnsafeBytes(of: UInt32(json.count).bigEndian) { Data($0) } + json
  }

  /// Decodes the next message. `fill` fills the space that it is given, or throws.
  package static func decode<Message: BrokerMessage>(
    _: Message.Type, readingWith fill: (UnsafeMutableRawBufferPointer) throws -> Void
  ) throws -> Message {
    var header = UInt32(0)
    try withUnsafeMutableBytes(of: &header, fill)
    let length = Int(UInt32(bigEndian: header))
    guard length <= Message.sizeLimit else { throw BrokerError.tooLarge }
    var json = Data(count: length)
    try json.withUnsafeMutableBytes(fill)
    guard let message = try? JSONDecoder().decode(Message.self, from: json), message.isValid else {
      throw BrokerError.malformed
    }
    return message
  }
}
