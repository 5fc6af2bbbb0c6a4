import CSocket
import Glibc
import SallyportWire

/// A connected TCP socket of the kernel, watched by libuv.
final class SystemSocket: SocketHandle {
  /// POLLRDHUP, which Glibc's module leaves out.
  private static let peerClosed: Int32 = 0x2000

  private let descriptor: Descriptor
  private let poller: Poller

  /// Takes over the descriptor, and closes it if it can't be watched.
  init(_ descriptor: Descriptor, driver: LibUVDriver) throws(SystemError) {
    do {
      poller = try Poller(descriptor.number, driver: driver)
    } catch {
      descriptor.close()
      throw error
    }
    self.descriptor = descriptor
  }

  convenience init(connectingTo address: SocketAddress, driver: LibUVDriver) throws(SystemError) {
    let descriptor = try Descriptor(for: address)
    guard address.withSystemAddress({ connect(descriptor.number, $0, $1) }) == 0 || errno == EINPROGRESS else {
      defer { descriptor.close() }
      throw .last
    }
    try self.init(descriptor, driver: driver)
  }

  var localAddress: SocketAddress? { descriptor.localAddress }
  var isReadable: Bool { isReady(for: POLLIN) }
  var isClosedByPeer: Bool { isReady(for: Self.peerClosed) }
  var pendingError: SystemError? { descriptor.pendingError }

  var unacknowledgedCount: Int {
    var count: Int32 = 0
    return ioctl(descriptor.number, UInt(SIOCOUTQ), &count) == 0 ? Int(count) : 0
  }

  var silence: Interval {
    var info = tcp_info()
    var length = socklen_t(MemoryLayout<tcp_info>.size)
    getsockopt(descriptor.number, Int32(IPPROTO_TCP), TCP_INFO, &info, &length)
    return .milliseconds(Int(min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv)))
  }

  func watch(for interest: Readiness, observer: any ReadinessObserver) {
    poller.watch(for: interest, observer: observer)
  }

  func read(upTo length: Int, into queue: inout ByteQueue) throws(SystemError) {
    var failure: SystemError?
    queue.append(upTo: length) { space in
      let count = shim_recv(descriptor.number, space.baseAddress, space.count)
      if count < 0 { failure = .last }
      return count
    }
    if let failure { throw failure }
  }

  func write(_ bytes: Bytes) throws(SystemError) -> Int {
    let count = bytes.withUnsafeBytes { shim_send(descriptor.number, $0.baseAddress, $0.count) }
    guard count >= 0 || SystemError.last.isRetryable else { throw .last }
    return max(0, count)
  }

  func finishWriting() {
    shutdown(descriptor.number, Int32(SHUT_WR))
  }

  func close(resetting: Bool) {
    poller.close()
    if resetting { descriptor.set(SO_LINGER, to: linger(l_onoff: 1, l_linger: 0)) }
    descriptor.close()
  }

  /// Polls without waiting. The answer is also true after an error.
  private func isReady(for events: Int32) -> Bool {
    var request = pollfd(fd: descriptor.number, events: Int16(events), revents: 0)
    return poll(&request, 1, 0) > 0
  }
}
