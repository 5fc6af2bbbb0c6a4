import Glibc

/// The folder of a store on disk, with the paths of its parts.
struct StoreFolder {
  /// The disk space that is kept in reserve: enough for the catalog to record a removal.
  private static let reserveSize = 512 << 10

  /// The folder's absolute path, so that a change of the working directory doesn't matter.
  let path: String

  init(_ directory: String) throws(SecureStoreError) {
    guard !directory.isEmpty, !directory.utf8.contains(0) else {
      throw SecureStoreError(.invalidArgument, "the store's folder has no name, or one with a NUL")
    }
    if directory.utf8.first == UInt8(ascii: "/") {
      path = directory
    } else {
      guard let current = getcwd(nil, 0) else { throw SecureStoreError(failingTo: "find the working directory") }
      defer { free(current) }
      path = "\(String(cString: current))/\(directory)"
    }
  }

  /// The names of the files that a store of format 1 can do without.
  static let optionalNames = [
    "key-state", "key-state.2", "saved-key", "key-locations", "key-locations.new", "agent", "unactivated", "contact",
  ]

  var key: String { "\(path)/key" }
  var keyStates: [String] { ["\(path)/key-state", "\(path)/key-state.2"] }
  var savedKey: String { "\(path)/saved-key" }
  var keyLocations: String { "\(path)/key-locations" }
  var keyLocationsDraft: String { "\(path)/key-locations.new" }
  var agent: String { "\(path)/agent" }
  var unactivatedMark: String { "\(path)/unactivated" }
  var contactMark: String { "\(path)/contact" }
  var files: String { "\(path)/files" }
  var pendingMarkers: String { "\(path)/drafts" }
  private var reserve: String { "\(path)/reserve" }

  var hasFiles: Bool { !Self.ownNames(in: files).isEmpty }

  func file(_ id: FileID, _ backingFile: BackingFile) -> String {
    "\(files)/\(id.hex)\(backingFile == .first ? "" : ".2")"
  }

  /// Deletes both backing files. The first goes first, because whoever creates a second one then checks that the first
  /// still exists.
  func removeFile(_ id: FileID) {
    unlink(file(id, .first))
    unlink(file(id, .second))
  }

  /// Reserves disk space, since it takes a write to remove a file from a full disk.
  func fillReserve() { try? HostFile.creating(reserve).allocate(Self.reserveSize) }
  func releaseReserve() -> Bool { unlink(reserve) == 0 }

  /// Runs `body` under the folder's lock, which keeps out whoever else would make or erase the store, or change its key
  /// file.
  func withLock<Value>(_ access: HostFile.Access, _ body: () throws(SecureStoreError) -> Value)
    throws(SecureStoreError) -> Value
  {
    try HostFile.folder(path).withWholeLock(access, body)
  }

  /// Removes what a store consists of, and nothing else that the folder may hold.
  func erase() throws(SecureStoreError) {
    try? KeyStateFiles(in: self).remove()
    WipeLease.waitForAll()
    for folder in [files, pendingMarkers] {
      // Another process may be finishing an operation that adds a file.
      for _ in 0..<5 {
        for name in Self.ownNames(in: folder) {
          guard unlink("\(folder)/\(name)") == 0 || errno == ENOENT else {
            throw SecureStoreError(failingTo: "remove \(folder)/\(name)")
          }
        }
        guard rmdir(folder) != 0, errno == ENOTEMPTY else { break }
      }
    }
    for name in Self.optionalNames { unlink("\(path)/\(name)") }
    unlink(reserve)
    guard unlink(key) == 0 || errno == ENOENT else { throw SecureStoreError(failingTo: "remove \(key)") }
  }

  /// Creates a folder and its missing parents, each for its owner alone, and durably.
  static func make(_ folder: String) throws(SecureStoreError) {
    if mkdir(folder, 0o700) != 0 {
      if errno == EEXIST { return }
      guard errno == ENOENT, let slash = folder.utf8.lastIndex(of: UInt8(ascii: "/")), slash > folder.startIndex else {
        throw SecureStoreError(failingTo: "make the folder \(folder)")
      }
      try make(String(decoding: folder.utf8[..<slash], as: UTF8.self))
      guard mkdir(folder, 0o700) == 0 || errno == EEXIST else {
        throw SecureStoreError(failingTo: "make the folder \(folder)")
      }
    }
    // The folder above may be one that can be entered but not read.
    try (try? HostFile.folder("\(folder)/.."))?.synchronize()
  }

  static func names(in folder: String) throws(SecureStoreError) -> [String] {
    guard let stream = opendir(folder) else { throw SecureStoreError(failingTo: "list \(folder)") }
    defer { closedir(stream) }
    var names: [String] = []
    while let entry = readdir(stream) {
      guard let start = entry.pointer(to: \.d_name) else { continue }
      let name = String(cString: UnsafeRawPointer(start).assumingMemoryBound(to: CChar.self))
      if name != "." && name != ".." { names.append(name) }
    }
    return names
  }

  private static func ownNames(in folder: String) -> [String] {
    ((try? names(in: folder)) ?? []).filter { FileID(hex: $0.hasSuffix(".2") ? String($0.dropLast(2)) : $0) != nil }
  }
}
