import Glibc
import TestSupport

/// Bodies in which every byte depends on its position and on whose body it is, so that a wrong byte shows.
enum Payload {
  private static let period = 1 << 16
  private static let table: [UInt8] = {
    var random = SeededGenerator(seed: 1)
    // Lower-case letters, so that no payload looks like the start of a TLS record.
    return random.bytes(period - 15...period - 15, from: Array("abcdefghijklmnopqrstuvwxyz".utf8))
  }()

  /// Returns `count` bytes. Different keys give different bytes.
  static func bytes(_ count: Int, key: Int = 0) -> [UInt8] {
    var bytes = Array(table.dropFirst(key * 257 % table.count).prefix(count))
    while bytes.count < count { bytes += table.prefix(count - bytes.count) }
    return bytes
  }
}

extension [UInt8] {
  /// Whether `other` begins with these bytes. `starts(with:)` is too slow for megabytes in a debug build.
  func isPrefix(of other: [UInt8]) -> Bool {
    count <= other.count && memcmp(self, other, count) == 0
  }

  /// Whether the bytes are equal. Unlike `==`, it is quick in a debug build, and a failure doesn't print megabytes.
  func isSame(as other: [UInt8]) -> Bool {
    count == other.count && isPrefix(of: other)
  }
}
