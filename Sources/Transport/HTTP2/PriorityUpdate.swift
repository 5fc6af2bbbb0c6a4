import SallyportWire

/// A PRIORITY_UPDATE frame (RFC 9218 §7.1), whose payload is collected as it arrives.
struct PriorityUpdate {
  static let frameType: UInt8 = 0x10
  private static let streamIDSize = 4
  /// The most bytes that are kept. A frame that fills them is ignored, which leaves only those that `FloodGuard` counts.
  private static let sizeLimit = FloodGuard.smallFrame

  private var payload: [UInt8] = []

  /// The stream whose priority is to change, or nil if the frame is too short to name one.
  var streamID: Int32? {
    guard payload.count >= Self.streamIDSize else { return nil }
    return payload.prefix(Self.streamIDSize).reduce(0) { $0 << 8 | Int32($1) } & .max
  }

  /// The new priority, or nil if it is malformed or too long.
  var priority: Priority? {
    payload.count < Self.sizeLimit ? Priority(parsing: payload.dropFirst(Self.streamIDSize)) : nil
  }

  mutating func append(_ bytes: Bytes) {
    payload.append(bytes.extracting(first: Self.sizeLimit - payload.count))
  }
}
