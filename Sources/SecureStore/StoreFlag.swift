/// A flag that the processes of one store can raise for each other, whether or not the store is unlocked.
///
/// It is a shared lock on a byte of the store's folder. So it needs no file, and the kernel lowers it when the process
/// that raised it ends.
package final class StoreFlag: Sendable {
  /// What a flag says. The value is the byte that is locked.
  package enum Meaning: Int {
    case debuggerIsAttached = 0
  }

  private let folder: HostFile
  private let byte: Int

  package init(_ meaning: Meaning, ofStoreAt directory: String) throws(SecureStoreError) {
    folder = try HostFile.folder(directory)
    byte = meaning.rawValue
  }

  package func set(isRaised: Bool) {
    if isRaised { _ = try? folder.tryLock(byte: byte, .shared) } else { folder.unlock(byte: byte) }
  }

  /// Whether another `StoreFlag` of the store, in any process, is raised. It is false if the file system can't tell.
  package var isRaisedByAnother: Bool {
    (try? folder.isLocked(byte: byte, against: .exclusive)) ?? false
  }
}
