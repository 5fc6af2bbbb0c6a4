import CSocket
import Glibc
import SallyportWire

/// A connected UDP socket of the kernel, watched by libuv. Being connected, it gets datagrams only from its peer.
final class SystemDatagramSocket: DatagramHandle {
  /// Room for the largest datagram, since the kernel would cut off what does not fit.
  private static let receiveSize = 64 << 10

  private let descriptor: Descriptor
  private let poller: Poller

  init(connectingTo address: SocketAddress, driver: LibUVDriver) throws(SystemError) {
    let descriptor = try Descriptor(forDatagramsTo: address)
    do throws(SystemError) {
      try SystemError.check(address.withSystemAddress { connect(descriptor.number, $0, $1) })
      poller = try Poller(descriptor.number, driver: driver)
    } catch {
      descriptor.close()
      throw error
    }
    self.descriptor = descriptor
  }

  var localAddress: SocketAddress? { descriptor.localAddress }
  var pendingError: SystemError? { descriptor.pendingError }
  var overflowCount: Int { Int(shim_drop_count(descriptor.number)) }

  func watch(for interest: Readiness, observer: any ReadinessObserver) {
    poller.watch(for: interest, observer: observer)
  }

  func receive(into queue: inout ByteQueue) throws(SystemError) -> Bool {
    var failure: SystemError?
    queue.append(upTo: Self.receiveSize) { space in
      let count = shim_recv(descriptor.number, space.baseAddress, space.count)
      if count < 0 { failure = .last }
      return count
    }
    guard let failure else { return true }
    guard failure.isRetryable else { throw failure }
    return false
  }

  func send(_ datagram: Bytes) throws(SystemError) {
    let count = datagram.withUnsafeBytes { shim_send(descriptor.number, $0.baseAddress, $0.count) }
    guard count >= 0 else { throw .last }
  }

  func close() {
    poller.close()
    descriptor.close()
  }
}
