import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The way in for UDP flows. Their target is in the request's path, where that of every other task is in its authority.
extension DownstreamSession {
  /// Whether the request asks the gateway for a UDP flow. One that is addressed to a listed server, and names another
  /// server in its path, is that server's to answer, like any other upgrade.
  func isForUDPFlow(_ request: borrowing RequestHead) -> Bool {
    guard request.kind == .udp else { return false }
    guard let addressee = request.target, addressee.host != dialledHost, addressee != request.udpTarget,
      case .open = worker.snapshot.policy.accessList.match(RequestTarget(addressee)).match
    else { return true }
    return false
  }

  func openUDPFlow(_ request: borrowing RequestHead, on stream: any IncomingStream, since start: Instant) {
    let record = newRecord(.udp, start: start)
    record.task.traceID = TraceID(in: request.fields)
    let destination = request.udpTarget.map { worker.destinations.udpDestination(of: $0) }
    record.task.request.recordUDPFlow(to: destination?.target.server)
    do throws(Termination) {
      guard request.method == .get, !request.hasBody else {
        throw Termination(.badRequest, cause: "an upgrade to connect-udp must be a GET without a body")
      }
      guard let destination else {
        throw Termination(.badRequest, cause: "the path of connect-udp must be \(RequestHead.udpTemplate)")
      }
      let identity = try admitSender(of: request, to: destination, noting: record)
      let permit = try authorize(request, of: identity, to: destination, noting: record)
      let allowance = datagramAllowance ?? DatagramAllowance()
      datagramAllowance = allowance
      UDPTransaction(permit, downstream: stream, record: record, within: allowance, on: worker).start()
    } catch {
      refuse(stream, record, error)
    }
  }
}

extension Termination {
  /// Whether this refuses a UDP flow only because the server takes no UDP there. Apple's systems try QUIC first and then
  /// use TCP, so that is nothing to tell a person about.
  var meansNoUDP: Bool {
    [.unlisted, .hostDenied, .portClosed, .udpAroundTermination].contains { self == Termination($0) }
  }
}
