import Glibc

/// A new file that the catalog doesn't name yet. A marker, locked while its writer lives, lets the next writer clear
/// away what a crash left. No file is ever removed merely because the catalog lacks it.
struct PendingFile {
  let id = FileID()
  let file: EncryptedFile
  private let folder: StoreFolder
  private let marker: HostFile

  init(in folder: StoreFolder, keyring: Keyring, name: String) throws(SecureStoreError) {
    self.folder = folder
    mkdir(folder.pendingMarkers, 0o700)
    marker = try HostFile.creating("\(folder.pendingMarkers)/\(id.hex)")
    try marker.lock(byte: 0, .exclusive)
    file = try EncryptedFile(creating: id, in: folder, keyring: keyring, name: name)
  }

  func makeDurable() throws(SecureStoreError) {
    try file.withVersions { versions throws(SecureStoreError) in
      try versions.checkNotDiscarded(since: 0)
      try versions.commit()
    }
    try HostFile.folder(folder.files).synchronize()
  }

  /// Closes the file and removes its marker, and deletes the file unless the catalog names it. If `isInCatalog` is nil
  /// because the catalog can't be read, the marker stays for a later `removeAbandoned`.
  func finish(isInCatalog: Bool?) {
    file.close(saving: false)
    if isInCatalog == false { folder.removeFile(id) }
    if isInCatalog != nil { unlink(marker.path) }
    marker.unlock(byte: 0)
  }

  /// Removes the markers whose writers have died, and their files unless the catalog names them.
  static func removeAbandoned(in folder: StoreFolder, catalog: Catalog) {
    for name in (try? StoreFolder.names(in: folder.pendingMarkers)) ?? [] {
      guard let id = FileID(hex: name), let marker = try? HostFile.existing("\(folder.pendingMarkers)/\(name)"),
        (try? marker.tryLock(byte: 0, .exclusive)) == true, let isInCatalog = try? catalog.contains(id)
      else { continue }
      if !isInCatalog { folder.removeFile(id) }
      unlink(marker.path)
    }
  }
}
