import SallyportCrypto
import SallyportWire

/// One of the two files on disk that hold a file's blocks. A block has a slot in each, so that a new version never
/// overwrites the committed one.
enum BackingFile: UInt8 {
  case first
  case second

  var other: BackingFile { self == .first ? .second : .first }
}

/// The location, key and tag of one version of one block. No other bytes decrypt under that key and tag.
struct BlockPointer: Equatable {
  static let size = 64
  /// The pointer to a block of zeros, which takes no disk space.
  static let hole = BlockPointer(key: .zero, tag: .zero, backingFile: .first, pages: 0)

  let key: OneTimeCipher.Key
  let tag: OneTimeCipher.Tag
  let backingFile: BackingFile
  /// The number of pages that are stored. The rest of the block is zeros.
  let pages: Int

  var isHole: Bool { pages == 0 }
  var byteCount: Int { pages * BlockPosition.pageSize }

  func write(to bytes: UnsafeMutableRawBufferPointer) {
    bytes.storeBytes(of: key, as: OneTimeCipher.Key.self)
    bytes.storeBytes(of: tag, toByteOffset: 32, as: OneTimeCipher.Tag.self)
    bytes[48] = backingFile.rawValue
    bytes[49] = UInt8(pages)
  }
}

extension BlockPointer {
  init?(parsing bytes: Bytes) {
    guard bytes.count == Self.size, let backingFile = BackingFile(rawValue: bytes[48]),
      bytes[49] <= BlockPosition.chunkSize / BlockPosition.pageSize
    else { return nil }
    self.init(key: bytes.vector(at: 0), tag: bytes.vector(at: 32), backingFile: backingFile, pages: Int(bytes[49]))
  }
}
