/// A variable-length integer (RFC 9000 §16) in `size` bytes, or in the fewest that hold it.
package func variableLengthInteger(_ value: Int, size: Int? = nil) -> [UInt8] {
  let size = size ?? [1, 2, 4, 8].first { value < 1 << (8 * $0 - 2) } ?? 8
  var bytes = (0..<size).reversed().map { UInt8(truncatingIfNeeded: value >> (8 * $0)) }
  bytes[0] |= UInt8(size.trailingZeroBitCount) << 6
  return bytes
}

package func capsule(type: Int, _ value: [UInt8]) -> [UInt8] {
  variableLengthInteger(type) + variableLengthInteger(value.count) + value
}

package func datagramCapsule(_ payload: some Sequence<UInt8>, context: Int = 0) -> [UInt8] {
  capsule(type: 0, variableLengthInteger(context) + payload)
}

/// A reading of a whole stream of capsules that shares no code with the product's, for tests to compare that with.
package struct CapsuleReading: Equatable {
  package var payloads: [[UInt8]] = []
  /// Whether the stream is valid, and ends where a capsule does.
  package var isComplete = false

  package init() {}

  package init(of stream: [UInt8]) {
    var rest = stream[...]
    while !rest.isEmpty {
      guard let type = Self.takeInteger(from: &rest), let length = Self.takeInteger(from: &rest), length <= rest.count
      else { return }
      var value = rest.prefix(length)
      rest = rest.dropFirst(length)
      guard type == 0 else { continue }
      guard let context = Self.takeInteger(from: &value), context != 0 || value.count <= 65527 else { return }
      if context == 0 { payloads.append(Array(value)) }
    }
    isComplete = true
  }

  private static func takeInteger(from bytes: inout ArraySlice<UInt8>) -> Int? {
    guard let first = bytes.first, case let size = [1, 2, 4, 8][Int(first / 64)], size <= bytes.count else {
      return nil
    }
    defer { bytes = bytes.dropFirst(size) }
    return bytes.prefix(size).dropFirst().reduce(Int(first % 64)) { $0 * 256 + Int($1) }
  }
}
