import Glibc
import SallyportClient

/// The description of `errno`, for the last system call that failed.
var systemError: String { String(cString: strerror(errno)) }

/// Writes `text`, and returns whether all of it was written.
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

/// Ends the process without running exit handlers. `exit` would run the libraries' destructors under the threads that
/// still use them, and Kerberos's then aborts a thread that is connecting to PostgreSQL. Nothing of ours waits in a
/// buffer of the C library.
func endProcess(status: Int32) -> Never {
  RunningLogUploads.finish()
  DeferredWrites.finishAll()
  // A build with LeakSanitizer would otherwise look for leaks only after those destructors.
  if let checkLeaks = dlsym(nil, "__lsan_do_leak_check") {
    unsafeBitCast(checkLeaks, to: (@convention(c) () -> Void).self)()
  }
  _exit(status)
}
