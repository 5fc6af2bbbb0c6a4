import SallyportCrypto
import SallyportWire

/// A block has a slot in each of two files on disk, so that a new version never overwrites the committed one.
enum Side: UInt8 {
  case first
  case second

  var other: Side { self == .first ? .second : .first }
}

/// All that it takes to read one version of one block. No other bytes open under its key and tag.
struct BlockPointer: Equatable {
  static let size = 64
  /// Stands for zeros, and takes no room.
  static let hole = BlockPointer(key: .zero, tag: .zero, side: .first, pages: 0)

  let key: OneTimeCipher.Key
  let tag: OneTimeCipher.Tag
  let side: Side
  /// How much is stored. The rest of the block is zeros.
  let pages: Int

  var isHole: Bool { pages == 0 }
  var byteCount: Int { pages * Place.pageSize }

  func write(to bytes: UnsafeMutableRawBufferPointer) {
    bytes.storeBytes(of: key, as: OneTimeCipher.Key.self)
    bytes.storeBytes(of: tag, toByteOffset: 32, as: OneTimeCipher.Tag.self)
    bytes[48] = side.rawValue
    bytes[49] = UInt8(pages)
  }
}

extension BlockPointer {
  init?(parsing bytes: Bytes) {
    guard bytes.count == Self.size, let side = Side(rawValue: bytes[48]), bytes[49] <= Place.chunkSize / Place.pageSize
    else { return nil }
    self.init(key: bytes.vector(at: 0), tag: bytes.vector(at: 32), side: side, pages: Int(bytes[49]))
  }
}
