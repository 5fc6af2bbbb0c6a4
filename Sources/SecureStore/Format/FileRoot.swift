import SallyportCrypto
import SallyportWire

/// The root record of one committed version of a file. It fits a sector, so one write replaces it whole or not at all.
struct FileRoot: Equatable {
  static let sealedSize = saltSize + plainSize + OneTimeCipher.Tag.scalarCount
  static let empty = FileRoot(size: 0, modified: 0, top: .hole)
  private static let saltSize = 32
  private static let plainSize = 16 + BlockPointer.size

  let size: Int
  /// The time of the last change, in microseconds since 1970.
  let modified: Int
  let top: BlockPointer

  /// Encrypts the root. `keyForSalt` binds the root to its file.
  func sealed(keyForSalt: ([UInt8]) throws(SecureStoreError) -> SecretBytes) throws(SecureStoreError) -> [UInt8] {
    let salt = randomBytes(count: Self.saltSize)
    let body = SecretBytes(count: Self.plainSize)
    body.bytes.storeBytes(of: size.littleEndian, as: Int.self)
    body.bytes.storeBytes(of: modified.littleEndian, toByteOffset: 8, as: Int.self)
    top.write(to: body.bytes.part(from: 16, count: BlockPointer.size))
    let tag = OneTimeCipher().seal(
      UnsafeRawBufferPointer(body.bytes), into: body.bytes, key: try keyForSalt(salt).key())
    return withExtendedLifetime(body) { salt + body.bytes + withUnsafeBytes(of: tag, Array.init) }
  }
}

extension FileRoot {
  init?(parsing plain: Bytes) {
    guard plain.count == Self.plainSize, (0...BlockPosition.maxFileSize).contains(plain.integer(at: 0)),
      let top = BlockPointer(parsing: plain.extracting(droppingFirst: 16))
    else { return nil }
    self.init(size: plain.integer(at: 0), modified: plain.integer(at: 8), top: top)
  }

  init?(opening sealed: Bytes, keyForSalt: ([UInt8]) throws(SecureStoreError) -> SecretBytes) throws(SecureStoreError) {
    guard sealed.count == Self.sealedSize else { return nil }
    let key = try keyForSalt(sealed.array(0..<Self.saltSize))
    let body = SecretBytes(count: Self.plainSize)
    defer { withExtendedLifetime(body) {} }
    let tagOffset = Self.saltSize + Self.plainSize
    body.bytes.copyBytes(from: sealed.array(Self.saltSize..<tagOffset))
    guard OneTimeCipher().open(body.bytes, key: key.key(), tag: sealed.vector(at: tagOffset)),
      let root = body.bytes.parse(with: { FileRoot(parsing: $0) })
    else { return nil }
    self = root
  }
}
