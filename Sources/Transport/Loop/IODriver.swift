package import SallyportWire

/// What an event loop needs of the operating system: waiting, sockets and DNS queries.
///
/// The product has one driver, `LibUVDriver`. Tests run the same loop, and everything above it, on an in-memory one.
/// A driver serves one loop, and calls that loop's `runPostedJobs`, `fireDueTimers` and `flushPending`.
package protocol IODriver: AnyObject {
  /// The monotonic clock in milliseconds, as it stood when this turn of the loop began.
  var turnTime: UInt64 { get }
  /// Whether the caller may use the loop: it is on the loop's thread, or the loop is not running.
  var isOnLoop: Bool { get }

  /// Gives the driver its loop. This is called once, before anything else.
  func attach(to loop: EventLoop) throws(SystemError)
  /// Handles events until `stop` is called.
  func run()
  func stop()
  /// Makes the loop run its posted jobs soon. Any thread may call this.
  func wake()
  /// Makes the loop fire its timers when `turnTime` reaches `time`. It replaces the previous request.
  func scheduleTimers(at time: UInt64)

  /// Starts a TCP connection. The handle becomes writable when the attempt has succeeded or failed.
  func connect(to address: SocketAddress) throws(SystemError) -> any SocketHandle
  /// Opens a UDP socket that sends to this address, and receives only from it.
  func openDatagramSocket(to address: SocketAddress) throws(SystemError) -> any DatagramHandle
  func makeDNSClient(for server: SocketAddress, timeout: Interval) throws(ResolutionFailure) -> any DNSClient
  /// A seed for choices that need not be secret, such as task ids. A simulation makes these repeatable.
  func makeSeed() -> UInt64
}

/// The system calls on one non-blocking TCP socket, and the means to wait for it.
package protocol SocketHandle: AnyObject {
  var localAddress: SocketAddress? { get }
  /// The error that no read or write has reported yet, such as that of a connection attempt.
  var pendingError: SystemError? { get }
  /// The number of bytes that `write` has taken and the peer has not yet acknowledged.
  var unacknowledgedCount: Int { get }
  /// How long nothing has come from the peer, not even an acknowledgement.
  var silence: Interval { get }
  /// Whether a read would now give bytes, the end of the stream or an error.
  var isReadable: Bool { get }
  /// Whether the peer has closed or reset the connection, even if some of its bytes are still unread.
  var isClosedByPeer: Bool { get }

  /// Reports readiness to `observer` for as long as it lasts, and keeps the observer alive until `close`.
  func watch(for interest: Readiness, observer: any ReadinessObserver)
  /// Appends what has arrived. It appends nothing at the end of the stream, and throws EAGAIN if it would block.
  func read(upTo length: Int, into queue: inout ByteQueue) throws(SystemError)
  /// Returns how many of the bytes were taken, which may be none.
  func write(_ bytes: Bytes) throws(SystemError) -> Int
  /// Sends a FIN.
  func finishWriting()
  func close(resetting: Bool)
}

/// The system calls on one connected, non-blocking UDP socket, and the means to wait for it.
package protocol DatagramHandle: AnyObject {
  var localAddress: SocketAddress? { get }
  /// The error that an ICMP message has left, and that no call has reported yet. Reading it clears it.
  var pendingError: SystemError? { get }
  /// The number of datagrams that have arrived and found no room.
  var overflowCount: Int { get }

  /// Reports readiness to `observer` for as long as it lasts, and keeps the observer alive until `close`.
  func watch(for interest: Readiness, observer: any ReadinessObserver)
  /// Appends the next datagram, which may be empty, and returns false if there is none.
  func receive(into queue: inout ByteQueue) throws(SystemError) -> Bool
  func send(_ datagram: Bytes) throws(SystemError)
  func close()
}

/// Sends queries to one DNS server.
package protocol DNSClient: AnyObject {
  /// Calls `completion` exactly once, possibly before it returns.
  func query(_ name: String, for type: DNSRecordType, completion: @escaping (DNSAnswer) -> Void)
  /// Takes no more queries, and frees the client when the running ones have ended.
  func retire()
}
