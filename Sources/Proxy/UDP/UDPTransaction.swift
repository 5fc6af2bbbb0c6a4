import SallyportDeviceProtocol
package import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A UDP flow (RFC 9298): capsules on the device's stream, and datagrams on a socket to one server.
///
/// The pipes carry one payload at a time, so their counts leave the capsules' headers out. Its dates are a tunnel's:
/// the request lasts until the last datagram before the server's first.
final class UDPTransaction: Transaction, LiveTask, PipeDelegate, TimerDelegate {
  /// What a datagram costs of the user's bandwidth beside its payload: the headers of IPv4 and UDP. Empty ones would
  /// otherwise be free.
  private static let datagramOverhead = 28

  private let allowance: DatagramAllowance
  private var capsules = CapsuleReader()
  private var socket: DatagramSocket?

  init(
    _ permit: consuming Permit, downstream: any IncomingStream, record: TaskRecord, within allowance: DatagramAllowance,
    on worker: Worker
  ) {
    self.allowance = allowance
    super.init(permit, downstream: downstream, record: record, on: worker)
  }

  var datagrams: DatagramCounts { socket?.counts ?? DatagramCounts() }

  private var route: Route { worker.upstreams.routes.tunnel(for: permit) }

  func start() {
    begin(as: self)
    do { try claimTunnel() } catch { return end(error) }
    connect()
  }

  func end(_ termination: Termination) {
    guard isLive else { return }
    metrics.counts.requestBodyBytesSent = upload.byteCount
    metrics.counts.responseBodyBytesReceived = download?.byteCount ?? 0
    record.task.datagrams = datagrams
    worker.recorder.datagrams.add(record.task.datagrams)
    finish(termination)
  }

  func reauthorize() {
    guard isLive else { return }
    do throws(Termination) {
      permit = try worker.renew(permit, for: nil, noting: record)
      connector?.replan(along: route, with: permit)
      // What was being looked up followed the old rules.
      guard socket != nil else { return reconnect() }
      try checkConnection(along: route, server: nil, parent: nil)
    } catch {
      end(Termination(revokedFor: error))
    }
  }

  func timerFired() {
    endCleanly(Termination(.idleTimeout))
  }

  /// Ends the flow without a reset, so that the datagrams which are on their way to the device still arrive.
  private func endCleanly(_ termination: Termination) {
    download?.finish(trailers: nil)
    end(termination)
  }

  // MARK: Connecting

  private func connect() {
    upload.connect(to: nil)
    connector(along: route).openDatagramSocket { [self] result in
      switch result {
      case .connected(let socket): open(over: socket)
      case .tryAgain: reconnect()
      case .failed(let termination): end(termination)
      }
    }
  }

  private func reconnect() {
    nextAttempt()
    connect()
  }

  private func open(over socket: DatagramSocket) {
    self.socket = socket
    attach(socket, for: self)
    metrics.requestEndDate = .now

    // Over HTTP/2, this status is sent as 200.
    var head = ResponseHead(status: 101)
    head.upgrade = "connect-udp"
    head.hasBody = true
    head.fields.append("Capsule-Protocol", "?1")
    head.fields.append(.id, record.task.id.description)
    respond(head)
    upload.connect(to: socket)
    setTimer(after: worker.timeouts.idle, for: self)
  }

  // MARK: Relaying

  func pipe(_ pipe: Pipe, received bytes: Bytes) {
    noteRoundTripDates(of: pipe)
    setTimer(after: worker.timeouts.idle, for: self)
    if pipe === upload {
      do { try sendToServer(capsules: bytes) } catch { end(Termination(error)) }
    } else {
      DatagramCapsule.withHeader(forPayloadOf: bytes.count, downstream.send)
      pipe.forward(bytes)
      pipe.charge(overhead: Self.datagramOverhead)
    }
  }

  private func sendToServer(capsules bytes: Bytes) throws(CapsuleError) {
    let turnTime = worker.loop.turnTime
    let payloadBytesBefore = upload.byteCount + capsules.partialPayloadCount
    var datagramCount = 0
    try capsules.read(bytes) { payload in
      if allowance.admit(inTurnAt: turnTime) {
        upload.forward(payload)
        datagramCount += 1
      } else {
        socket?.noteUnsent()
      }
    }
    // A payload is charged when it is sent. The rest has used the gateway's link too, even if it was skipped or dropped.
    let payloadBytes = upload.byteCount + capsules.partialPayloadCount - payloadBytesBefore
    upload.charge(overhead: bytes.count - payloadBytes + datagramCount * Self.datagramOverhead)
    memoryCharge.set(to: capsules.bufferedBytes)
  }

  /// UDP has no half-close, so the end of the device's direction ends the flow.
  func pipe(_ pipe: Pipe, endedWith trailers: Fields?) {
    do {
      try capsules.finish()
      endCleanly(Termination(.ok))
    } catch {
      end(Termination(error))
    }
  }

  func pipe(_ pipe: Pipe, failedWith failure: StreamFailure) {
    guard pipe === upload else { return serverIsUnreachable() }
    // A reset is how many clients end a flow.
    end(hasResponded && failure.isAbruptClose ? Termination(.ok) : Termination(ofClient: failure))
  }

  /// Ends the flow after an ICMP error, as RFC 9298 §3.1 demands. The device's next flow goes to another member, if the
  /// server has a cluster.
  private func serverIsUnreachable() {
    connector?.setMemberAside()
    endCleanly(socket?.error.map { Termination(DialFailure.system($0)) } ?? Termination(.connectionTerminated))
  }
}

extension Termination {
  fileprivate init(_ error: CapsuleError) {
    self.init(.badRequest, cause: "the stream of capsules \(error.rawValue)")
  }
}

extension Worker {
  /// The datagrams of all its UDP flows since the start, including those that are still open.
  package var datagrams: DatagramCounts {
    var counts = recorder.datagrams
    for case let flow as UDPTransaction in tasks.members { counts.add(flow.datagrams) }
    return counts
  }
}
