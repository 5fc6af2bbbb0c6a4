import CSocket
import FoundationEssentials
import Glibc
import SallyportTransport

/// The process at the other end of a connection, as the kernel knows it.
package struct PeerProcess: Sendable {
  /// Its id, or 0 if it is in a PID namespace that this process can't see.
  package let id: Int32
  let user: uid_t

  /// The path of the program that it runs now. It proves little: see docs/local-apps.md.
  package var executable: String? {
    try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/\(id)/exe")
  }

  /// Whether a signal has stopped it, as Ctrl-Z does. The kernel still takes its connections, and it answers none.
  package var isSuspended: Bool {
    let status = try? String(contentsOfFile: "/proc/\(id)/status", encoding: .utf8)
    return status?.contains("\nState:\tT") == true
  }
}

/// A Unix stream socket whose calls block until a deadline. Any thread may end them with `shutDown`.
final class UnixSocket: Sendable {
  private static let flags = Int32(SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
  private static let backlog: Int32 = 128

  /// It stays open until the object is released, so that no thread uses a number which has been given out again.
  private let descriptor: Int32

  private init(descriptor: Int32) {
    self.descriptor = descriptor
  }

  private convenience init() throws(SystemError) {
    self.init(descriptor: try SystemError.check(socket(AF_UNIX, Int32(SOCK_STREAM.rawValue) | Self.flags, 0)))
  }

  convenience init(listeningAt path: String) throws(SystemError) {
    try self.init()
    try Self.withAddress(path) { bind(descriptor, $0, $1) }
    try SystemError.check(listen(descriptor, Self.backlog))
  }

  /// Connects without waiting. It throws `EAGAIN` if the listener's queue is full.
  convenience init(connectingTo path: String) throws(SystemError) {
    try self.init()
    try Self.withAddress(path) { connect(descriptor, $0, $1) }
  }

  deinit {
    close(descriptor)
  }

  /// The other end, or nil if the kernel doesn't say.
  var peer: PeerProcess? {
    var id: pid_t = 0
    var user: uid_t = 0
    return shim_peer_credentials(descriptor, &id, &user) == 0 ? PeerProcess(id: id, user: user) : nil
  }

  func shutDown() {
    shutdown(descriptor, Int32(SHUT_RDWR))
  }

  /// Waits for the next connection. Returns nil once the socket is shut down.
  func accept() -> UnixSocket? {
    while let events = try? wait(for: POLLIN, until: nil), events & POLLHUP == 0 {
      let accepted = accept4(descriptor, nil, nil, Self.flags)
      if accepted >= 0 { return UnixSocket(descriptor: accepted) }
      // The connection stays in the queue until a descriptor is free, and would wake this thread without end.
      if SystemError.last.isResourceExhaustion { usleep(100_000) }
    }
    return nil
  }

  func send(_ bytes: UnsafeRawBufferPointer, until deadline: ContinuousClock.Instant) throws(BrokerError) {
    var rest = bytes
    while !rest.isEmpty {
      let count = try transfer(when: POLLOUT, until: deadline) { shim_send(descriptor, rest.baseAddress, rest.count) }
      rest = UnsafeRawBufferPointer(rebasing: rest.dropFirst(count))
    }
  }

  /// Waits for at least one byte, and returns the number received.
  func receive(into space: UnsafeMutableRawBufferPointer, until deadline: ContinuousClock.Instant) throws(BrokerError)
    -> Int
  {
    try transfer(when: POLLIN, until: deadline) { shim_recv(descriptor, space.baseAddress, space.count) }
  }

  /// Returns when either end has closed the connection.
  func waitUntilClosed() {
    _ = try? wait(for: 0, until: nil)
  }

  /// Makes a call that sends or receives, as soon as the socket is ready for it.
  private func transfer(when event: Int32, until deadline: ContinuousClock.Instant, _ call: () -> Int)
    throws(BrokerError) -> Int
  {
    // A peer that always has something to send must not get past the deadline either.
    while ContinuousClock.now < deadline {
      let count = call()
      if count > 0 { return count }
      guard count < 0, errno == EAGAIN || errno == EINTR else { throw .closed }
      _ = try wait(for: event, until: deadline)
    }
    throw .timedOut
  }

  /// Waits for an event or the connection's end, and returns what has happened.
  private func wait(for event: Int32, until deadline: ContinuousClock.Instant?) throws(BrokerError) -> Int32 {
    var entry = pollfd(fd: descriptor, events: Int16(event), revents: 0)
    while true {
      let left = deadline.map { ($0 - .now) / .milliseconds(1) }
      if let left, left <= 0 { throw .timedOut }
      let milliseconds = left.map { Int32(min($0.rounded(.up), Double(Int32.max))) } ?? -1
      if poll(&entry, 1, milliseconds) > 0 { return Int32(entry.revents) }
    }
  }

  private static func withAddress(_ path: String, _ call: (UnsafePointer<sockaddr>, socklen_t) -> Int32)
    throws(SystemError)
  {
    var address = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    guard path.utf8.count < MemoryLayout.size(ofValue: address.sun_path) else { throw SystemError(ENAMETOOLONG) }
    withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: path.utf8) }
    let status = withUnsafePointer(to: address) { pointer in
      pointer.withMemoryRebound(to: sockaddr.self, capacity: 1) { call($0, socklen_t(MemoryLayout<sockaddr_un>.size)) }
    }
    try SystemError.check(status)
  }
}
