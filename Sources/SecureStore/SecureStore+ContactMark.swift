import Glibc

// The empty file whose modification time says when a device was last in contact while its store was closed, as during an
// idle lock. Anybody can set that time, so it may only keep a device from wiping itself.

extension SecureStore {
  /// The time of the mark in seconds since 1970, or nil if there is none.
  package var contactMark: Int? { (try? HostFile.existing(keyFile.folder.contactMark))?.status?.st_mtim.tv_sec }

  package func markContact(atUnixTime time: Int) throws(SecureStoreError) {
    try keyFile.unlessWiped(.shared) { () throws(SecureStoreError) in
      let file = try HostFile.creating(keyFile.folder.contactMark)
      let stamp = timespec(tv_sec: time, tv_nsec: 0)
      guard futimens(file.descriptor, [stamp, stamp]) == 0 else {
        throw SecureStoreError(failingTo: "date \(file.path)")
      }
    }
  }
}
