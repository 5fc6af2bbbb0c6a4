/// A SHA-256 digest.
package struct Digest: Hashable, Sendable {
  package static let byteCount = 32

  private let words: SIMD4<UInt64>

  package init?(_ bytes: Bytes) {
    guard bytes.count == Self.byteCount else { return nil }
    words = bytes.bytes.unsafeLoadUnaligned(as: SIMD4<UInt64>.self)
  }

  /// Creates a digest from the `byteCount` bytes that `write` stores, so that a library can write them in place.
  @inline(__always) package init(writtenBy write: (UnsafeMutablePointer<UInt8>) -> Void) {
    var words = SIMD4<UInt64>()
    withUnsafeMutablePointer(to: &words) { $0.withMemoryRebound(to: UInt8.self, capacity: Self.byteCount, write) }
    self.words = words
  }

  /// Parses 64 hexadecimal digits in either case.
  package init?(hex: String) {
    guard let bytes = [UInt8](hex: hex) else { return nil }
    self.init(bytes.span)
  }

  /// Hashes only the first word, which is as evenly distributed as all four.
  package func hash(into hasher: inout Hasher) {
    hasher.combine(words[0])
  }

  package var bytes: [UInt8] { withUnsafeBytes(of: words, Array.init) }

  package var hex: String { bytes.hex }
}
