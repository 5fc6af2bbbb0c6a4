import CFiles
import Glibc

/// Open file description locks. They belong to the open file and not to the process, so they hold between threads too,
/// and closing another descriptor doesn't drop them. The kernel frees those of a process that dies.
extension HostFile {
  enum Access {
    case shared
    case exclusive
  }

  func tryLock(byte: Int, _ access: Access) throws(SecureStoreError) -> Bool {
    if access == .exclusive { try checkWritable() }
    if control(shim_F_OFD_SETLK, byte: byte, type: access == .shared ? F_RDLCK : F_WRLCK) { return true }
    guard errno == EAGAIN || errno == EACCES else { throw SecureStoreError(failingTo: "lock \(path)") }
    return false
  }

  func lock(byte: Int, _ access: Access) throws(SecureStoreError) {
    if access == .exclusive { try checkWritable() }
    while !control(shim_F_OFD_SETLKW, byte: byte, type: access == .shared ? F_RDLCK : F_WRLCK) {
      guard errno == EINTR else { throw SecureStoreError(failingTo: "lock \(path)") }
    }
  }

  /// Whether somebody else holds a lock on the byte that would keep out this access.
  func isLocked(byte: Int, against access: Access) throws(SecureStoreError) -> Bool {
    var range = Self.range(byte: byte, type: access == .shared ? F_RDLCK : F_WRLCK)
    guard fcntl(descriptor, shim_F_OFD_GETLK, &range) == 0 else { throw SecureStoreError(failingTo: "lock \(path)") }
    return range.l_type != F_UNLCK
  }

  func unlock(byte: Int) {
    _ = control(shim_F_OFD_SETLK, byte: byte, type: F_UNLCK)
  }

  /// Runs `body` under a `flock` of the whole file, which is the only kind of lock that a folder can take.
  func withWholeLock<Value>(_ access: Access, _ body: () throws(SecureStoreError) -> Value) throws(SecureStoreError)
    -> Value
  {
    while flock(descriptor, access == .shared ? LOCK_SH : LOCK_EX) != 0 {
      guard errno == EINTR else { throw SecureStoreError(failingTo: "lock \(path)") }
    }
    defer { flock(descriptor, LOCK_UN) }
    return try body()
  }

  private func control(_ command: Int32, byte: Int, type: Int32) -> Bool {
    var range = Self.range(byte: byte, type: type)
    return fcntl(descriptor, command, &range) == 0
  }

  private static func range(byte: Int, type: Int32) -> flock {
    flock(l_type: Int16(type), l_whence: Int16(SEEK_SET), l_start: byte, l_len: 1, l_pid: 0)
  }
}
