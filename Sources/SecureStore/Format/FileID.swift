import SallyportCrypto
import SallyportWire

/// What a file is called on disk. It is random, and stays through every move.
struct FileID: Hashable {
  private static let size: Int = 16

  let bytes: [UInt8]

  init() {
    bytes = randomBytes(count: Self.size)
  }

  init?(_ bytes: some Collection<UInt8>) {
    guard bytes.count == Self.size else { return nil }
    self.bytes = Array(bytes)
  }

  init?(hex: String) {
    let digits = hex.utf8.compactMap(\.hexValue)
    guard digits.count == hex.utf8.count, digits.count == 2 * Self.size else { return nil }
    bytes = (0..<Self.size).map { UInt8(digits[2 * $0] << 4 | digits[2 * $0 + 1]) }
  }

  var hex: String { bytes.map { String(0x100 + Int($0), radix: 16).dropFirst() }.joined() }
}
