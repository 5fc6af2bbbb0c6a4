import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The HTTP connection inside a terminated tunnel. Its requests are those of the tunnel's identity, whatever credential
/// they carry, and may be only for the tunnel's host and port.
final class TunnelSession: ClientSession, RequestHandler {
  private let tunnel: TerminatedTunnel
  private let tunnelID: TaskID
  /// The scheme of all its requests. It follows from whether the tunnel carries TLS, and no request can choose another.
  private let scheme: Scheme

  init(in tunnel: TerminatedTunnel, scheme: Scheme, httpProtocol: HTTPProtocol, on connection: DownstreamConnection) {
    self.tunnel = tunnel
    self.scheme = scheme
    tunnelID = tunnel.record.task.id
    super.init(on: connection, httpProtocol: httpProtocol)
  }

  var idleTimeout: Interval { worker.timeouts.keepAlive }

  func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since start: Instant) {
    // A request may still arrive in the turn in which its tunnel has ended. Closing that again does nothing.
    guard tunnel.isOpenTunnel, request.method != .connect else {
      tunnel.close(with: Termination(.badRequest, cause: "the tunnel carries another CONNECT"))
      return stream.close()
    }
    let identity = tunnel.identity
    let record = newRecord(for: request, start: start)
    record.task.tunnelID = tunnelID
    record.note(identity)
    tunnel.record.hasCarriedRequests = true
    if request.scheme == nil { request.scheme = scheme }
    if request.isHTTP10, request.authorityRange.isEmpty {
      request.setOrigin(to: Origin(scheme: scheme, server: tunnel.destination.target.server))
    }

    do throws(Termination) {
      let destination = try destination(of: request, noting: record)
      guard destination.target.scheme == scheme, destination.target.server == tunnel.destination.target.server else {
        record.note(ruleOf: tunnel.destination)
        throw Termination(.misdirected, cause: "the tunnel is to \(tunnel.destination.target.server)")
      }
      // Every other loss of the credential has ended the tunnel, but expiry is noticed only once a second.
      guard identity.isValid(atUnixTime: worker.recorder.unixTime(of: start)) else {
        throw Termination(expiryOf: identity)
      }
      let permit = try authorize(request, of: identity, to: destination, noting: record)
      forward(consume request, permit, on: stream, record: record)
    } catch {
      refuse(stream, record, error, as: worker.refusalForm(for: request))
    }
  }

  func handle(_ fault: RequestFault, on stream: any IncomingStream, since start: Instant) {
    let record = newRecord(.request, start: start)
    record.task.tunnelID = tunnelID
    record.note(tunnel.identity)
    refuse(stream, record, Termination(fault))
  }

  func connectionClosed() {
    pinnedRoutes.retireAll(in: worker.upstreams.pool)
  }
}
