import CFiles
import Glibc

/// A cheap way to learn whether a file of a store has changed, for those who keep a copy of its content in memory.
///
/// Each commit, by any process, gives a file's root a new random salt. A watch compares that, and so takes no lock and
/// decrypts nothing. It lasts until the store is locked or wiped.
package final class StoreWatch: Sendable {
  /// What identifies one committed version of the file.
  package typealias Version = SIMD2<UInt64>

  /// The byte that is locked to announce unsaved changes. It is far from those of `LockByte`.
  private static let announcementByte = 1 << 20

  /// A handler that is called when the store is locked or wiped, on the thread that does or notices that.
  let onClose: @Sendable () -> Void
  private let file: HostFile
  private let keyring: Keyring

  fileprivate init(_ id: FileID, in store: UnlockedStore, onClose: @escaping @Sendable () -> Void)
    throws(SecureStoreError)
  {
    guard let file = try HostFile.existing(store.folder.file(id, .first)) else {
      throw SecureStoreError(.notFound, "the file to watch has been removed")
    }
    self.file = file
    self.onClose = onClose
    keyring = store.keyring
    try store.register(self)
  }

  /// Whether the store is still unlocked. It is false from before `onClose` is called.
  package var isOpen: Bool { keyring.closeReason == nil }

  /// Returns the file's version, or nil if the file is gone, the store is locked or wiped, or the read fails.
  /// - Parameter waiting: Whether to wait for the disk. If not, it is also nil unless the kernel has the root in memory.
  package func version(waiting: Bool) -> Version? {
    var version = Version()
    let count = withUnsafeMutableBytes(of: &version) { bytes in
      if !waiting {
        var vector = iovec(iov_base: bytes.baseAddress, iov_len: bytes.count)
        let count = preadv2(file.descriptor, &vector, 1, 0, shim_RWF_NOWAIT)
        // Some file systems, such as tmpfs, don't know the flag.
        guard count < 0, errno == EOPNOTSUPP else { return count }
      }
      return pread(file.descriptor, bytes.baseAddress, bytes.count, 0)
    }
    return count == MemoryLayout<Version>.size && isOpen && !file.isUnlinked ? version : nil
  }

  /// Tells the file's other watches, in any process, whether this one's owner has changes that it has yet to write.
  package func announceUnsavedChanges(_ hasChanges: Bool) {
    if hasChanges {
      _ = try? file.tryLock(byte: Self.announcementByte, .shared)
    } else {
      file.unlock(byte: Self.announcementByte)
    }
  }

  /// Whether another watch of the file announces unsaved changes.
  package var othersHaveUnsavedChanges: Bool {
    (try? file.isLocked(byte: Self.announcementByte, against: .exclusive)) ?? true
  }
}

extension SecureStore {
  /// Watches the content of the file that is at `path` now.
  package func watchFile(at path: String, onClose: @escaping @Sendable () -> Void) throws(SecureStoreError)
    -> StoreWatch
  {
    let store = try unlockedStore()
    let path = try StorePath(path)
    let entry = try store.catalog.reading { () throws(SecureStoreError) in try store.catalog.entry(at: path) }
    guard let id = entry.file else { throw .isDirectory(path) }
    return try StoreWatch(id, in: store, onClose: onClose)
  }

  /// Watches the catalog, which changes whenever a file or folder is made, replaced, moved or removed.
  package func watchCatalog(onClose: @escaping @Sendable () -> Void) throws(SecureStoreError) -> StoreWatch {
    let store = try unlockedStore()
    return try StoreWatch(store.keyring.catalogID(), in: store, onClose: onClose)
  }
}
