import Glibc
import SallyportCrypto
import Testing

struct ExitTests {
  /// Handlers run in reverse order, so this one stands for a thread that is still at work after OpenSSL's would have run.
  @Test func cryptographyStillWorksWhileTheProcessExits() async {
    await #expect(processExitsWith: .exitCode(16)) {
      atexit { _exit(Int32(randomBytes(count: 16).count)) }
      _ = randomBytes(count: 1)
    }
  }
}
