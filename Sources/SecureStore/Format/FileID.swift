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

  var hex: String { bytes.hex }
}
