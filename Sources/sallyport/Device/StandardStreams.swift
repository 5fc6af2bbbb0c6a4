import FoundationEssentials
import Glibc
import SallyportAgent
import SallyportClient
import SallyportWire

/// Stdin and stdout as one end of a relay. They may be files or a terminal, so they are served off the loop.
@NetworkActor final class StandardStreams: RelayEndpoint {
  private nonisolated static let readSize = 256 << 10

  let trailers: Fields? = nil

  func read() async throws -> Data? {
    try await blocking {
      var data = Data(count: Self.readSize)
      data.count = try data.withUnsafeMutableBytes { space in
        try Self.retrying("read stdin", STDIN_FILENO, POLLIN) { Glibc.read($0, space.baseAddress, space.count) }
      }
      return data.isEmpty ? nil : data
    }
  }

  func write(_ data: Data) async throws {
    try await blocking {
      var rest = data
      while !rest.isEmpty {
        let count = try rest.withUnsafeBytes { bytes in
          try Self.retrying("write stdout", STDOUT_FILENO, POLLOUT) { Glibc.write($0, bytes.baseAddress, bytes.count) }
        }
        rest = rest.dropFirst(count)
      }
    }
  }

  func finish(trailers _: Fields?) {
    // A person at a terminal doesn't expect to have to end their input too.
    if isatty(STDIN_FILENO) == 1 { _exit(0) }
    // Closing would not end a socket that is stdin too, and would leave the number to the next file.
    shutdown(STDOUT_FILENO, Int32(SHUT_WR))
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO)
  }

  /// Repeats a system call that would block or is interrupted, since the parent may have made the descriptor
  /// non-blocking.
  private nonisolated static func retrying(_ task: String, _ descriptor: Int32, _ event: Int32, call: (Int32) -> Int)
    throws(CommandFailure) -> Int
  {
    while true {
      let count = call(descriptor)
      guard count < 0 else { return count }
      guard errno == EAGAIN || errno == EINTR else { throw .failed("cannot \(task): \(systemError)") }
      var request = pollfd(fd: descriptor, events: Int16(event), revents: 0)
      poll(&request, 1, -1)
    }
  }
}
