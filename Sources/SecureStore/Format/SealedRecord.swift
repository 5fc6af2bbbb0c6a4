import FoundationEssentials
import SallyportCrypto

/// A `KeyRecord` that is encrypted once more, under the part of the key that a lock takes away. Without that part, a
/// password can't even be tried.
struct SealedRecord: Codable, Equatable {
  private let salt: Data
  /// The encrypted record, and then its tag.
  private let content: Data

  init(_ record: KeyRecord, under part: String) throws(SecureStoreError) {
    let salt = randomBytes(count: 32)
    let key = try KeyRecord.stretch(part, salt: salt, cost: .minimal)
    var bytes = record.bytes
    let tag = bytes.withUnsafeMutableBytes {
      OneTimeCipher().seal(UnsafeRawBufferPointer($0), into: $0, key: key.key())
    }
    content = Data(bytes) + withUnsafeBytes(of: tag) { Data($0) }
    self.salt = Data(salt)
  }

  func opened(with part: String) throws(SecureStoreError) -> KeyRecord {
    let key = try KeyRecord.stretch(part, salt: Array(salt), cost: .minimal)
    guard content.count == KeyRecord.size + OneTimeCipher.Tag.scalarCount else { throw .foreignKeyPart }
    var bytes = Array(content.prefix(KeyRecord.size))
    let tag = OneTimeCipher.Tag(content.dropFirst(KeyRecord.size))
    guard bytes.withUnsafeMutableBytes({ OneTimeCipher().open($0, key: key.key(), tag: tag) })
    else { throw .foreignKeyPart }
    return try KeyRecord(parsing: bytes.span)
  }
}
