import Glibc
package import SallyportMetrics
package import SallyportWire

/// A UDP socket to one server, as a stream in which each `send` and each `streamReceived` is one whole datagram.
///
/// A UDP sender can't be made to wait, so nothing is queued here: what can't be passed on is dropped and counted.
package final class DatagramSocket: Stream {
  /// The most datagrams that are read in one turn, so that a fast server leaves time for other sockets.
  private static let readsPerTurn = 64
  /// How long datagrams wait in the kernel for a paused reader. That takes a burst, and keeps a call from lagging.
  private static let patience: Interval = .milliseconds(100)

  /// What happens to the datagrams that arrive.
  private enum Input {
    case delivered
    /// They wait in the kernel, until the reader resumes or `patience` is over.
    case held
    case dropped
  }

  package var delegate: (any StreamDelegate)?
  package let details: ConnectionDetails
  /// The error that has ended the socket, such as the one for an ICMP "port unreachable".
  package private(set) var error: SystemError?

  private let loop: EventLoop
  private let lease: ConnectionLease
  /// The socket, until it is closed.
  private var handle: (any DatagramHandle)?
  private var input: Input = .delivered
  private var ownCounts = DatagramCounts()
  private var timer = Timer()

  /// Opens a socket to the first of the addresses to which there is a route, and takes over the lease.
  package static func open(to addresses: [SocketAddress], under lease: ConnectionLease, on loop: EventLoop)
    -> Result<DatagramSocket, DialFailure>
  {
    var firstError: SystemError?
    for address in addresses {
      do {
        let handle = try loop.driver.openDatagramSocket(to: address)
        return .success(DatagramSocket(handle, to: address, under: lease, on: loop))
      } catch {
        firstError = firstError ?? error
      }
    }
    lease.release()
    return .failure(.system(firstError ?? SystemError(EDESTADDRREQ)))
  }

  private init(
    _ handle: any DatagramHandle, to address: SocketAddress, under lease: ConnectionLease, on loop: EventLoop
  ) {
    self.handle = handle
    self.lease = lease
    self.loop = loop
    details = ConnectionDetails(local: handle.localAddress, remote: address)
    lease.noteOpen()
    updateInterest()
  }

  package var isWritable: Bool { true }

  /// The datagrams so far, with those for which the kernel had no room.
  package var counts: DatagramCounts {
    var counts = ownCounts
    counts.droppedToDevice += handle?.overflowCount ?? 0
    return counts
  }

  package func send(_ bytes: Bytes) {
    loop.assertOnLoop()
    guard let handle, error == nil else { return noteUnsent() }
    do {
      try handle.send(bytes)
      ownCounts.sent += 1
    } catch {
      noteUnsent()
      note(error)
    }
  }

  /// Counts a datagram that the owner has dropped instead of sending it.
  package func noteUnsent() {
    ownCounts.droppedToServer += 1
  }

  package func finish(trailers: Fields?) {}

  package func pauseReading() {
    guard input == .delivered, handle != nil else { return }
    input = .held
    timer.set(after: Self.patience, for: self, on: loop)
  }

  package func resumeReading() {
    guard input != .delivered else { return }
    input = .delivered
    timer.cancel(on: loop)
    updateInterest()
  }

  package func close() {
    loop.assertOnLoop()
    delegate = nil
    timer.cancel(on: loop)
    ownCounts = counts
    guard let handle = handle.take() else { return }
    handle.close()
    lease.release()
  }

  private func updateInterest() {
    handle?.watch(for: input == .held ? .hangUp : .readable, observer: self)
  }

  /// Reads the datagrams that have arrived, for as long as they are not to be held.
  private func readSome() throws(SystemError) {
    for _ in 0..<Self.readsPerTurn {
      var datagram = ByteQueue(pool: loop.blocks)
      guard input != .held, try handle?.receive(into: &datagram) == true else { return }
      if input == .dropped {
        ownCounts.droppedToDevice += 1
      } else {
        ownCounts.received += 1
        delegate?.streamReceived(datagram.bytes)
      }
    }
  }

  /// Takes in an error. One that costs more than a datagram ends the socket, at the end of the turn.
  private func note(_ error: SystemError) {
    let concernsOneDatagram = error.isRetryable || error.code == EMSGSIZE || error.code == ENOBUFS
    guard !concernsOneDatagram, self.error == nil else { return }
    self.error = error
    loop.flushAtEndOfTurn(self)
  }
}

extension DatagramSocket: ReadinessObserver {
  package func socketBecame(_ readiness: Readiness) {
    // A pause changes the poll set only here, since most pauses end within their turn.
    if input == .held || readiness == .failed { updateInterest() }
    if readiness == .failed, let error = handle?.pendingError { note(error) }
    loop.checkMemory()
    do { try readSome() } catch { note(error) }
  }
}

extension DatagramSocket: TimerDelegate {
  package func timerFired() {
    input = .dropped
    updateInterest()
  }
}

extension DatagramSocket: Flushable {
  /// Reports the error that has ended the socket.
  package func flush() {
    delegate?.streamFailed(error?.meansPeerIsLost == true ? .peerLost : .reset)
  }
}
