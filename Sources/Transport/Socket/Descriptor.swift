import CSocket
import Glibc
import SallyportWire

/// The system calls on a non-blocking TCP socket.
struct Descriptor {
  private static let flags = Int32(SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)

  /// POLLRDHUP, which Glibc's module leaves out.
  static let peerClosed: Int32 = 0x2000

  let number: Int32

  init(number: Int32) {
    self.number = number
  }

  /// Sockets that a listener accepts inherit these options.
  init(for address: SocketAddress) throws(SystemError) {
    number = try SystemError.check(socket(address.family, Int32(SOCK_STREAM.rawValue) | Self.flags, 0))
    set(TCP_NODELAY, at: Int32(IPPROTO_TCP), to: Int32(1))
    // Finds peers that vanished, and keeps firewalls from forgetting a quiet tunnel.
    set(SO_KEEPALIVE, to: Int32(1))
    set(TCP_KEEPIDLE, at: Int32(IPPROTO_TCP), to: Int32(240))
  }

  var localAddress: SocketAddress? { SocketAddress { getsockname(number, $0, $1) } }

  /// How a connection attempt failed, if it did.
  var pendingError: SystemError? {
    var code = Int32(0)
    var length = socklen_t(MemoryLayout<Int32>.size)
    getsockopt(number, SOL_SOCKET, SO_ERROR, &code, &length)
    return code == 0 ? nil : SystemError(code)
  }

  /// Bytes that the kernel has taken and the peer has not yet acknowledged.
  var unacknowledgedCount: Int {
    var count: Int32 = 0
    return ioctl(number, UInt(SIOCOUTQ), &count) == 0 ? Int(count) : 0
  }

  /// True after an error too.
  func isReady(for events: Int32) -> Bool {
    var question = pollfd(fd: number, events: Int16(events), revents: 0)
    return poll(&question, 1, 0) > 0
  }

  func set<Value: BitwiseCopyable>(_ option: Int32, at level: Int32 = SOL_SOCKET, to value: Value) {
    withUnsafeBytes(of: value) { _ = setsockopt(number, level, option, $0.baseAddress, socklen_t($0.count)) }
  }

  func beginConnecting(to address: SocketAddress) throws(SystemError) {
    guard address.withSystemAddress({ connect(number, $0, $1) }) == 0 || errno == EINPROGRESS else { throw .last }
  }

  func accept() throws(SystemError) -> (Descriptor, SocketAddress) {
    var accepted: Int32 = -1
    let peer = SocketAddress { address, length in
      accepted = accept4(number, address, length, Self.flags)
      return accepted
    }
    guard let peer else { throw .last }
    return (Descriptor(number: accepted), peer)
  }

  /// Appends nothing at the end of the stream.
  func read(upTo length: Int, into queue: inout ByteQueue) throws(SystemError) {
    var failure: SystemError?
    queue.append(upTo: length) { space in
      let count = shim_recv(number, space.baseAddress, space.count)
      if count < 0 { failure = .last }
      return count
    }
    if let failure { throw failure }
  }

  /// Says how many bytes the kernel took, which may be none.
  func write(_ bytes: Bytes) throws(SystemError) -> Int {
    let count = bytes.withUnsafeBytes { shim_send(number, $0.baseAddress, $0.count) }
    guard count >= 0 || SystemError.last.meansTryLater else { throw .last }
    return max(0, count)
  }

  func finishWriting() {
    shutdown(number, Int32(SHUT_WR))
  }

  func close(resetting: Bool = false) {
    if resetting { set(SO_LINGER, to: linger(l_onoff: 1, l_linger: 0)) }
    Glibc.close(number)
  }
}
