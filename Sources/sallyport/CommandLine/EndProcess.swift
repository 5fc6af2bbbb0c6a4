import Glibc

/// `exit` would run the libraries' destructors under the threads that still use them, and Kerberos's then aborts a thread
/// that is connecting to PostgreSQL. Nothing of ours waits in a buffer of the C library.
func endProcess(status: Int32) -> Never {
  // A build with LeakSanitizer would otherwise look for leaks only after those destructors.
  if let checkLeaks = dlsym(nil, "__lsan_do_leak_check") {
    unsafeBitCast(checkLeaks, to: (@convention(c) () -> Void).self)()
  }
  _exit(status)
}
