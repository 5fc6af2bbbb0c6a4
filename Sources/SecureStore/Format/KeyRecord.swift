import SallyportCrypto
import SallyportWire

/// The cost parameters of scrypt.
struct PasswordCost: Equatable {
  /// The cost for new passwords: two passes over 64 MiB of memory.
  static let standard = PasswordCost(logN: 16, r: 8, p: 2)
  /// The cost for a random password, which nobody can guess at any speed.
  static let minimal = PasswordCost(logN: 1, r: 1, p: 1)

  let logN: UInt8
  let r: UInt8
  let p: UInt8

  /// Whether it takes at most 256 MiB and eight times the standard work. The bound is needed because the parameters are
  /// read before anything is authenticated.
  var isWithinBounds: Bool {
    guard (1...20).contains(logN), r > 0, p > 0, Int(logN) < 16 * Int(r) else { return false }
    let blocks = Int(r) << Int(logN)
    return blocks <= 1 << 21 && blocks * Int(p) <= 1 << 23
  }
}

/// The master key, wrapped by a key from the password.
struct KeyRecord: Equatable {
  static let size = 128
  static let format: UInt8 = 1
  /// The bytes that take the record's place in a store that is being made or erased.
  static let tombstone: [UInt8] = Array("sallyport-no".utf8) + Array(repeating: 0, count: size - 12)
  static let magic: StaticString = "sallyport-fs"
  /// The start of a simulated store's record. See `StoreSimulation`.
  static let simulatedMagic: StaticString = "sallyport-sm"
  private static let checkedCount = 96

  /// Returns the bytes that take the record's place in a store of format 2. An earlier release refuses them by name.
  static func formatTwoHeader(isSimulated: Bool) -> [UInt8] {
    Array((isSimulated ? simulatedMagic : magic).bytes) + [2] + Array(repeating: 0, count: size - 13)
  }

  let isSimulated: Bool
  let cost: PasswordCost
  let salt: [UInt8]
  let wrappedKey: OneTimeCipher.Key
  let tag: OneTimeCipher.Tag

  init(parsing bytes: Bytes) throws(SecureStoreError) {
    let name = "the store's key file"
    isSimulated = bytes.starts(with: Self.simulatedMagic)
    guard bytes.count > 12, bytes.starts(with: Self.magic) || isSimulated else {
      throw .damaged(name, "it does not begin as one")
    }
    guard bytes[12] != 2 else { throw .damaged(name, "it is not what format 2 has there") }
    guard bytes[12] == Self.format else {
      throw SecureStoreError(
        .unsupportedFormat, "the store has format \(bytes[12]), and this version reads formats 1 and 2")
    }
    // The checksum is no defence. It tells damage from a wrong password.
    guard bytes.count == Self.size,
      Digest(of: bytes.extracting(first: Self.checkedCount)) == Digest(bytes.extracting(last: Digest.byteCount))
    else { throw .damaged(name, "its checksum is wrong") }
    cost = PasswordCost(logN: bytes[13], r: bytes[14], p: bytes[15])
    guard cost.isWithinBounds else { throw .damaged(name, "its scrypt parameters are out of bounds") }
    salt = bytes.array(16..<48)
    wrappedKey = bytes.vector(at: 48)
    tag = bytes.vector(at: 80)
  }

  init(wrapping masterKey: SecretBytes, password: String, cost: PasswordCost, isSimulated: Bool = false)
    throws(SecureStoreError)
  {
    guard !password.isEmpty else { throw SecureStoreError(.invalidArgument, "the password is empty") }
    self.isSimulated = isSimulated
    self.cost = isSimulated ? .minimal : cost
    salt = randomBytes(count: 32)
    let key = try Self.stretch(password, salt: salt, cost: self.cost)
    var sealed = OneTimeCipher.Key()
    tag = withUnsafeMutableBytes(of: &sealed) {
      OneTimeCipher().seal(UnsafeRawBufferPointer(masterKey.bytes), into: $0, key: key.key())
    }
    wrappedKey = sealed
  }

  var bytes: [UInt8] {
    let magic = isSimulated ? Self.simulatedMagic : Self.magic
    var bytes = Array(magic.bytes) + [Self.format, cost.logN, cost.r, cost.p] + salt
    withUnsafeBytes(of: wrappedKey) { bytes += $0 }
    withUnsafeBytes(of: tag) { bytes += $0 }
    let checksum = Digest(of: bytes.span)
    return bytes + checksum.bytes
  }

  func masterKey(password: String) throws(SecureStoreError) -> SecretBytes {
    let key = try Self.stretch(password, salt: salt, cost: cost)
    let masterKey = SecretBytes(count: 32)
    masterKey.bytes.storeBytes(of: wrappedKey, as: OneTimeCipher.Key.self)
    guard OneTimeCipher().open(masterKey.bytes, key: key.key(), tag: tag) else { throw .wrongPassword }
    return masterKey
  }

  static func stretch(_ password: String, salt: [UInt8], cost: PasswordCost) throws(SecureStoreError)
    -> SecretBytes
  {
    do {
      return try SecretBytes(
        stretching: password.normalizedBytes, salt: salt, n: 1 << Int(cost.logN), r: Int(cost.r), p: Int(cost.p))
    } catch {
      throw SecureStoreError(.system, error.description)
    }
  }
}
