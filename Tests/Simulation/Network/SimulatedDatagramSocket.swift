import Glibc
import SallyportTransport
import SallyportWire

/// A connected UDP socket of the gateway. A test plays the server at its other end.
final class SimulatedDatagramSocket: DatagramHandle {
  /// How many datagrams wait to be read before more are dropped.
  static let capacity = 200

  let localAddress: SocketAddress?
  let remote: SocketAddress
  /// What has been sent to the server.
  private(set) var sent: [[UInt8]] = []
  private(set) var overflowCount = 0
  private(set) var isClosed = false
  /// The largest datagram that the path takes.
  var largestPayload = 65507
  /// The error of an ICMP message. The next call reports it, once.
  var icmpError: SystemError?

  private var inbox: [[UInt8]] = []
  private var interest: Readiness = []
  private var observer: (any ReadinessObserver)?

  init(from local: SocketAddress, to remote: SocketAddress) {
    localAddress = local
    self.remote = remote
  }

  var pendingError: SystemError? { icmpError.take() }

  /// Lets a datagram of the server arrive.
  func arrive(_ datagram: [UInt8]) {
    if inbox.count < Self.capacity { inbox.append(datagram) } else { overflowCount += 1 }
  }

  func watch(for interest: Readiness, observer: any ReadinessObserver) {
    self.interest = interest
    self.observer = observer
  }

  func receive(into queue: inout ByteQueue) throws(SystemError) -> Bool {
    if let error = pendingError { throw error }
    guard !inbox.isEmpty else { return false }
    let datagram = inbox.removeFirst()
    queue.append(datagram.span)
    return true
  }

  func send(_ datagram: Bytes) throws(SystemError) {
    if let error = pendingError { throw error }
    guard datagram.count <= largestPayload else { throw SystemError(EMSGSIZE) }
    sent.append(Array(datagram))
  }

  func close() {
    isClosed = true
    observer = nil
  }

  /// Tells the observer what the socket is ready for, and returns whether there was anything. As with libuv, an error
  /// ends the watch.
  func reportReadiness() -> Bool {
    guard !interest.isEmpty, let observer else { return false }
    if icmpError != nil {
      interest = []
      observer.socketBecame(.failed)
    } else {
      guard interest.contains(.readable), !inbox.isEmpty else { return false }
      observer.socketBecame(.readable)
    }
    return true
  }
}
