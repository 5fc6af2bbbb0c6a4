import Glibc

/// Why the last system call failed.
var systemError: String { String(cString: strerror(errno)) }

/// Whether all of `text` was written.
func write(_ text: String, to descriptor: Int32) -> Bool {
  write(bytes: Array(text.utf8), to: descriptor)
}

func write(bytes: [UInt8], to descriptor: Int32) -> Bool {
  bytes.withUnsafeBytes { write(buffer: $0, to: descriptor) }
}

func write(buffer: UnsafeRawBufferPointer, to descriptor: Int32) -> Bool {
  var done = 0
  while done < buffer.count {
    let count = Glibc.write(descriptor, buffer.baseAddress?.advanced(by: done), buffer.count - done)
    guard count >= 0 || errno == EINTR else { return false }
    done += max(count, 0)
  }
  return true
}
