import FoundationEssentials
import Glibc
import SallyportCrypto
import SallyportPolicy
import SallyportWire
import TestSupport

@testable import SallyportSecureStore

/// Checks the key record's parser. Whoever changes the key file can also correct its checksum, so it is tried both
/// ways.
func checkKeyRecord(_ input: [UInt8]) throws {
  let start = Array((input + repeatElement(0, count: 96)).prefix(96))
  let checksum = Digest(of: start.span)
  for bytes in [input, start + checksum.bytes] {
    guard let record = try? KeyRecord(parsing: bytes.span) else { continue }
    try require(record.bytes == bytes, "every byte of a key record counts")
    let memory = 128 * Double(record.cost.r) * exp2(Double(record.cost.logN))
    try require(
      memory > 0 && memory <= 256 * 1024 * 1024 && memory * Double(record.cost.p) <= 1024 * 1024 * 1024,
      "scrypt's memory and work are bounded")
  }
}

/// Checks the parser of format 2's key state, with a checksum that fits. Its numbers are then put to use.
func checkKeyState(_ input: [UInt8]) throws {
  let checksum = Digest(of: input.span)
  try require(KeyStateFiles.state(in: input) == nil, "a state without its checksum is refused")
  guard var state = KeyStateFiles.state(in: checksum.bytes + input) else { return }
  try require(state.status.remainingAttempts ?? 1 > 0, "a store that counts tries allows one more")
  state.follow(state.policy, atUnixTime: 0)
  try require(state.history.count <= StorePasswordPolicy.historyLimit, "the history is bounded")
}

/// A store whose files were each written twice, and which is put back after every input. It is unlocked only once.
final class StoreHarness {
  private static let sizes: KeyValuePairs<String, Int> = [
    "small": 100, "chunks": 40_000, "gaps": 65 * BlockPosition.chunkSize,
  ]
  private static let probe: Int = 3 * BlockPosition.chunkSize

  private let scratch: Scratch
  private let keyFile: KeyFile
  private let masterKey: SecretBytes
  /// The ids of the files in `sizes`, the database and the catalog.
  private var ids: [FileID] = []
  private var paths: [String] = []
  /// The bytes at each of `paths`. `earlier` has those of the version before.
  private var current: [[UInt8]] = []
  private var earlier: [[UInt8]] = []
  /// The plaintext of each file. LeakSanitizer would not follow the tagged pointer in a `Data`.
  private var contents: [[UInt8]?] = []
  private var earlierContents: [[UInt8]?] = []

  init() throws {
    scratch = try Scratch()
    let store = try SecureStore.create(at: scratch.folder, password: "fuzz", cost: PasswordCost(logN: 1, r: 1, p: 1))
    let unlockedStore = try store.unlockedStore()
    guard let found = try KeyFile.existing(in: unlockedStore.folder) else { throw SecureStoreError.wiped }
    keyFile = found
    masterKey = try found.open(password: "fuzz").masterKey
    var random = SeededGenerator(seed: 1)
    for round in 0..<2 {
      for (name, size) in Self.sizes {
        let file = try store.openFile(at: name, mode: .writing, creating: true)
        // The second round leaves the first chunk of a larger file where it is.
        let count = min(size, round == 0 ? 40_000 : 10_000)
        try file.seek(toOffset: size - count)
        try file.write(Data(random.bytes(count...count)))
        try file.close()
      }
      try SecureDatabase(store: store, path: "db")
        .execute("CREATE TABLE IF NOT EXISTS t (x); INSERT INTO t VALUES (hex(randomblob(3000)))")
      ids = try (Self.sizes.map(\.key) + ["db"]).compactMap { try unlockedStore.catalog.entry(at: StorePath($0)).file }
      ids.append(try unlockedStore.keyring.catalogID())
      paths = ids.flatMap { [unlockedStore.folder.file($0, .first), unlockedStore.folder.file($0, .second)] }
      earlier = current
      current = paths.map { (try? Array(Data(contentsOf: URL(filePath: $0)))) ?? [] }
      earlierContents = contents
      contents = try read(Array(0..<ids.count - 1))
    }
    try require(!(contents + earlierContents).contains(nil), "a sound store can be read")
  }

  /// Changes the files on disk, and checks what reads then give. Each eight bytes are one change on disk: its kind, a
  /// file, a page and an offset, and a source for what is put there.
  func tampering(_ input: [UInt8]) throws {
    var touched: Set<Int> = []
    for start in stride(from: 0, to: min(input.count - 7, 64), by: 8) {
      let step = input[start..<start + 8].map(Int.init)
      let index = step[1] % paths.count
      let donor = (step[5] & 16 == 0 ? current : earlier)[step[5] % 16 % paths.count]
      let offset = Self.offset(ofPage: step[2], in: current[index]) + (step[3] << 8 | step[4]) % BlockPosition.pageSize
      let count = [1, 16, FileRoot.sealedSize, BlockPosition.pageSize, BlockPosition.chunkSize, 1 << 20][step[7] % 6]
      let file = try HostFile.creating(paths[index])
      touched.insert(index)
      func put(_ bytes: some Sequence<UInt8>) throws {
        try Array(bytes).withUnsafeBytes { try file.write($0, at: offset) }
      }
      switch step[0] % 5 {
      case 0: try put([(try file.firstBytes(offset + 1).last ?? 0) ^ UInt8(step[6] | 1)])
      case 1: try put(repeatElement(0, count: min(count, BlockPosition.chunkSize)))
      case 2: try put(donor.dropFirst(Self.offset(ofPage: step[6], in: donor)).prefix(count))
      case 3: ftruncate(file.descriptor, offset)
      default: unlink(paths[index])
      }
    }
    let files = Set(touched.map { $0 / 2 })
    let suspects = (0..<ids.count - 1).filter { files.contains($0) || files.contains(ids.count - 1) }
    for (file, found) in zip(suspects, try read(suspects)) where found != nil {
      // A file that is put back whole is the one change that the format can't notice.
      let root = try HostFile.existing(paths[2 * file])?.firstBytes(FileRoot.sealedSize) ?? []
      let isRolledBack = earlier[2 * file].starts(with: root)
      try require(found == (isRolledBack ? earlierContents : contents)[file], "a read gives an error or the right data")
    }
    try restore(touched)
  }

  /// Checks a forged root. The input is laid over a root before that is sealed, so that the parsers behind the seal
  /// meet odd values too.
  func forgedRoot(_ input: [UInt8]) throws {
    let keyring = Keyring(masterKey: masterKey)
    let folder = keyFile.folder
    let id = ids[1]
    func key(salt: [UInt8]) throws(SecureStoreError) -> SecretBytes { try keyring.rootKey(of: id, salt: salt) }
    let sealed = Array(current[2].prefix(FileRoot.sealedSize))
    guard let intact = try FileRoot(opening: sealed.span, keyForSalt: key) else { throw SecureStoreError.wiped }
    var plain = [intact.size, 0].flatMap { withUnsafeBytes(of: $0.littleEndian, Array.init) }
    plain += repeatElement(0, count: BlockPointer.size)
    plain.withUnsafeMutableBytes { intact.top.write(to: $0.part(from: 16, count: BlockPointer.size)) }
    for (index, byte) in zip(plain.indices, input) { plain[index] ^= byte }
    guard let root = FileRoot(parsing: plain.span) else { return }

    let forged = try root.sealed(keyForSalt: key)
    try require(FileRoot(opening: forged.span, keyForSalt: key) == root, "a root is read as it is written")
    try HostFile.creating(paths[2]).write(firstBytes: forged)
    let file = try EncryptedFile(opening: id, in: folder, keyring: keyring, name: "a file")
    for offset in [0, root.size / 2, max(0, root.size - 1)] {
      guard let data = try unlessDamaged({ try file.data(upToCount: Self.probe, at: offset) }) else { continue }
      try require(data.count == min(Self.probe, root.size - offset), "a file has the size that its root states")
    }
    try HostFile.creating(paths[2]).write(firstBytes: sealed)
  }

  /// Returns the offset of a page. The pages of a long file are mostly a gap, so high numbers count from its end.
  private static func offset(ofPage page: Int, in file: [UInt8]) -> Int {
    page < 128 ? page % 16 * BlockPosition.pageSize : max(0, file.count - page % 32 * BlockPosition.pageSize)
  }

  /// Reads files through a newly unlocked store, which remembers nothing. Nil stands for a file that is reported as
  /// damaged.
  private func read(_ files: [Int]) throws -> [[UInt8]?] {
    let unlockedStore = try unlessDamaged {
      try UnlockedStore(keyFile: keyFile, keyring: Keyring(masterKey: masterKey))
    }
    return try files.map { index in
      guard let unlockedStore else { return nil }
      return try unlessDamaged {
        guard index < Self.sizes.count else {
          let file = try unlockedStore.file(at: StorePath("db"), isShared: false)
          let database = try SQLConnection(
            file, in: unlockedStore.folder, keyring: unlockedStore.keyring, timeout: .zero)
          return try database.run("SELECT x FROM t").rows.flatMap { Array(($0[0].text ?? "").utf8) }
        }
        let (name, size) = Self.sizes[index]
        let file = try unlockedStore.file(at: StorePath(name))
        let end = try file.data(upToCount: .max, at: max(0, size - Self.probe))
        return try [file.data(upToCount: 100, at: 0), end].flatMap { $0.withUnsafeBytes(Array.init) }
      }
    }
  }

  private func unlessDamaged<Value>(_ body: () throws -> Value) throws -> Value? {
    do { return try body() } catch let error as SecureStoreError where error.kind == .damaged { return nil }
  }

  private func restore(_ indices: Set<Int>) throws {
    for index in indices {
      unlink(paths[index])
      if !current[index].isEmpty { try HostFile.creating(paths[index]).write(firstBytes: current[index]) }
    }
  }
}
