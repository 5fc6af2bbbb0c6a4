import FoundationEssentials
import Glibc
import SallyportCrypto
import SallyportWire

/// The two files of format 2, each of which holds a copy of the `KeyState`. They are overwritten in place, one after
/// the other, so a crash leaves one whole, and counting a wrong password needs no free room. Callers hold the folder's
/// lock.
struct KeyStateFiles {
  /// The largest file that is read or written. Nearly all of a large one is the gateway's CAs.
  private static let sizeLimit = 4 << 20
  private static let pageSize = 4096

  private let folder: StoreFolder

  init(in folder: StoreFolder) {
    self.folder = folder
  }

  /// Parses one copy: the SHA-256 of the rest, and then JSON that is padded with spaces.
  static func state(in bytes: [UInt8]) -> KeyState? {
    guard let json = checkedContent(of: bytes) else { return nil }
    return try? JSONDecoder().decode(KeyState.self, from: Data(json))
  }

  func read() throws(SecureStoreError) -> KeyState {
    for path in folder.keyStates {
      if let state = Self.state(in: try bytes(at: path)) { return state }
    }
    throw .damaged("the store's key state", "neither of its two copies can be read")
  }

  func write(_ state: KeyState) throws(SecureStoreError) {
    guard let json = try? JSONEncoder().encode(state), json.count < Self.sizeLimit / 2 else {
      throw SecureStoreError(.tooLarge, "the gateway's CAs are too large for the store's key state")
    }
    // The copy that `read` would choose is written last.
    let isFirstWhole = Self.checkedContent(of: try bytes(at: folder.keyStates[0])) != nil
    // The spare page is for what a lock or an unlock key adds on a full disk.
    let size = (json.count / Self.pageSize + 2) * Self.pageSize
    for path in isFirstWhole ? folder.keyStates.reversed() : folder.keyStates {
      let file = try HostFile.creating(path)
      let oldSize = min(Int(file.status?.st_size ?? 0), Self.sizeLimit)
      let fits = oldSize >= Digest.byteCount + json.count
      let padding = (fits ? oldSize : size) - Digest.byteCount - json.count
      let content = Array(json) + repeatElement(UInt8(ascii: " "), count: padding)
      let checksum = Digest(of: content.span)
      try file.write(firstBytes: checksum.bytes + content)
      try file.synchronize()
    }
  }

  /// Throws if a change could not be written, as on a read-only disk.
  func checkWritable() throws(SecureStoreError) {
    for path in folder.keyStates { try HostFile.existing(path)?.checkWritable() }
  }

  /// Overwrites and removes both.
  func remove() throws(SecureStoreError) {
    for path in folder.keyStates {
      guard let file = try HostFile.existing(path) else { continue }
      try file.overwriteWithZeros(upTo: Self.sizeLimit)
      unlink(path)
    }
  }

  private func bytes(at path: String) throws(SecureStoreError) -> [UInt8] {
    guard let file = try HostFile.existing(path) else { return [] }
    return try file.firstBytes(min(Int(file.status?.st_size ?? 0), Self.sizeLimit))
  }

  private static func checkedContent(of bytes: [UInt8]) -> [UInt8]? {
    let content = Array(bytes.dropFirst(Digest.byteCount))
    return bytes.starts(with: Digest(of: content.span).bytes) ? content : nil
  }
}
