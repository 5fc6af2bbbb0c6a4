import Glibc

// The empty file by which an app can tell, without the password, that a store holds no device. Its absence stands for a
// device, because the first release left no mark in the stores that it activated.

extension SecureStore {
  package var isMarkedActivated: Bool { access(keyFile.folder.unactivatedMark, F_OK) != 0 }

  package func markActivated(_ isActivated: Bool) throws(SecureStoreError) {
    try keyFile.unlessWiped(.shared) { () throws(SecureStoreError) in
      if isActivated {
        unlink(keyFile.folder.unactivatedMark)
      } else {
        _ = try HostFile.creating(keyFile.folder.unactivatedMark)
      }
    }
  }
}
