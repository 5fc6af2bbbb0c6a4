import Glibc

// The empty file by which an app can tell, without the password, that a store holds no device. Its absence stands for a
// device, because the first release left no mark in the stores that it activated.

extension SecureStore {
  package var isMarkedActivated: Bool { access(keyFile.folder.unactivatedMark, F_OK) != 0 }

  package func markActivated(_ isActivated: Bool) throws(SecureStoreError) {
    // Under the folder's lock, so that the file is not made after a wipe.
    try keyFile.folder.withLock(.shared) { () throws(SecureStoreError) in
      guard try !keyFile.isWiped else { throw .wiped }
      if isActivated {
        unlink(keyFile.folder.unactivatedMark)
      } else {
        _ = try HostFile.creating(keyFile.folder.unactivatedMark)
      }
    }
  }
}
