import CFiles
import FoundationEssentials
import Glibc

// The file that says where the saved key is kept, and holds it in sealed form if that is a TPM. It is read without the
// password. The client library gives it its content.

extension SecureStore {
  fileprivate static let keyLocationsLimit = 1 << 20

  /// The file's content, or nil if there is none.
  package var savedKeyLocations: [UInt8]? {
    try? HostFile.existing(keyFile.folder.keyLocations)?.firstBytes(Self.keyLocationsLimit)
  }

  /// Replaces the file in one step, and durably.
  package func setSavedKeyLocations(_ bytes: [UInt8]) throws(SecureStoreError) {
    let folder = keyFile.folder
    try keyFile.unlessWiped(.exclusive) { () throws(SecureStoreError) in
      unlink(folder.keyLocationsDraft)
      let draft = try HostFile.creating(folder.keyLocationsDraft)
      try draft.write(firstBytes: bytes)
      try draft.synchronize()
      guard rename(draft.path, folder.keyLocations) == 0 else {
        throw SecureStoreError(failingTo: "replace \(folder.keyLocations)")
      }
      try HostFile.folder(folder.path).synchronize()
    }
  }

  package func removeSavedKeyLocations() throws(SecureStoreError) {
    try keyFile.folder.withLock(.exclusive, keyFile.folder.destroyKeyLocations)
  }

  /// Returns a text that tells a folder from its copies and from later folders at its path, and that outlasts a wipe.
  /// It is the inode number with the time of birth, or with the path where the file system records no such time.
  package static func folderIdentity(of directory: String) -> String {
    var status = statx()
    statx(AT_FDCWD, directory, 0, STATX_INO | STATX_BTIME, &status)
    let birth = status.stx_btime
    guard status.stx_mask & STATX_BTIME != 0, birth.tv_sec != 0 else {
      return "\(status.stx_ino)-\(URL(filePath: directory).resolvingSymlinksInPath().path)"
    }
    return "\(status.stx_ino)-\(birth.tv_sec)-\(birth.tv_nsec)"
  }
}

extension StoreFolder {
  /// Overwrites and removes the file of the saved key's locations. The caller holds the folder's lock.
  func destroyKeyLocations() {
    for path in [keyLocations, keyLocationsDraft] {
      try? HostFile.existing(path)?.overwriteWithZeros(upTo: SecureStore.keyLocationsLimit)
      unlink(path)
    }
  }
}
