import Glibc

/// A new file that the catalog doesn't name yet. A marker, locked while its writer lives, lets the next writer clear
/// away what a crash left. No file is ever removed merely because the catalog lacks it.
struct Draft {
  let id = FileID()
  let file: EncryptedFile
  private let folder: StoreFolder
  private let marker: HostFile

  init(in folder: StoreFolder, keyring: Keyring, name: String) throws(SecureStoreError) {
    self.folder = folder
    mkdir(folder.drafts, 0o700)
    marker = try HostFile.creating("\(folder.drafts)/\(id.hex)")
    try marker.lock(byte: 0, .exclusive)
    file = try EncryptedFile(creating: id, in: folder, keyring: keyring, name: name)
  }

  func makeDurable() throws(SecureStoreError) {
    try file.use { versions throws(SecureStoreError) in
      try versions.checkNothingIsLost(since: 0)
      try versions.commit()
    }
    try HostFile.folder(folder.files).synchronize()
  }

  /// With nil, when the catalog can't say, the marker stays for a later `clearAbandoned`.
  func finish(isInCatalog: Bool?) {
    file.end(saving: false)
    if isInCatalog == false { folder.removeFile(id) }
    if isInCatalog != nil { unlink(marker.path) }
    marker.unlock(byte: 0)
  }

  static func clearAbandoned(in folder: StoreFolder, catalog: Catalog) {
    for name in (try? StoreFolder.names(in: folder.drafts)) ?? [] {
      guard let id = FileID(hex: name), let marker = try? HostFile.existing("\(folder.drafts)/\(name)"),
        (try? marker.tryLock(byte: 0, .exclusive)) == true, let isInCatalog = try? catalog.contains(id)
      else { continue }
      if !isInCatalog { folder.removeFile(id) }
      unlink(marker.path)
    }
  }
}
