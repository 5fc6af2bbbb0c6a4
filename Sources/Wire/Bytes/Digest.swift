/// A SHA-256 value.
package struct Digest: Hashable, Sendable {
  package static let byteCount: Int = 32

  private let words: SIMD4<UInt64>

  package init?(_ bytes: Bytes) {
    guard bytes.count == Self.byteCount else { return nil }
    words = bytes.bytes.unsafeLoadUnaligned(as: SIMD4<UInt64>.self)
  }

  /// Takes 64 hexadecimal digits in either case.
  package init?(hex: String) {
    let digits = hex.utf8.compactMap(\.hexValue)
    guard digits.count == hex.utf8.count, digits.count == 2 * Self.byteCount else { return nil }
    let bytes = (0..<Self.byteCount).map { UInt8(digits[2 * $0] << 4 | digits[2 * $0 + 1]) }
    self.init(bytes.span)
  }

  package var hex: String {
    withUnsafeBytes(of: words) { $0.map { String($0 >> 4, radix: 16) + String($0 & 15, radix: 16) }.joined() }
  }
}
