import Glibc

/// Why the last system call failed.
var systemError: String { String(cString: strerror(errno)) }

func environmentValue(_ name: String) -> String? {
  getenv(name).map { String(cString: $0) }
}

/// Whether all of `text` was written.
func write(_ text: String, to descriptor: Int32) -> Bool {
  write(bytes: Array(text.utf8), to: descriptor)
}

func write(bytes: [UInt8], to descriptor: Int32) -> Bool {
  var rest = bytes[...]
  while !rest.isEmpty {
    let count = rest.withUnsafeBytes { Glibc.write(descriptor, $0.baseAddress, $0.count) }
    guard count >= 0 || errno == EINTR else { return false }
    rest.removeFirst(max(count, 0))
  }
  return true
}
