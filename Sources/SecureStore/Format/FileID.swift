import SallyportCrypto
import SallyportWire

/// The name of a file on disk. It is random, and stays through every move.
struct FileID: Hashable {
  private static let size = 16

  let bytes: [UInt8]

  init() {
    bytes = randomBytes(count: Self.size)
  }

  init?(_ bytes: some Collection<UInt8>) {
    guard bytes.count == Self.size else { return nil }
    self.bytes = Array(bytes)
  }

  init?(hex: String) {
    guard let bytes = [UInt8](hex: hex), bytes.count == Self.size else { return nil }
    self.bytes = bytes
  }

  var hex: String {
    let digits = Array("0123456789abcdef".utf8)
    return String(unsafeUninitializedCapacity: 2 * bytes.count) { text in
      for (index, byte) in bytes.enumerated() {
        text[2 * index] = digits[Int(byte >> 4)]
        text[2 * index + 1] = digits[Int(byte & 15)]
      }
      return 2 * bytes.count
    }
  }
}
