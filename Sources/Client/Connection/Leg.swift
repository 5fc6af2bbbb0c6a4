import SallyportMetrics
import SallyportTransport
import SallyportWire

/// The making of one connection, with the dates of its stages.
@Network final class Leg {
  /// For TCP and TLS together, where nobody else keeps the time.
  private static let patience: Interval = .seconds(10)
  nonisolated static let limits = OutgoingLimits(
    headSize: 256 << 10, idleTimeout: .seconds(60), idleConnections: 0)

  let start: Instant = .now
  private(set) var lookupEnd: Instant?
  private var dial: Dial?
  private var tunnelStart: Instant?
  private var tunnel: (opened: Instant, details: ConnectionDetails)?

  /// For a leg that starts with asking the gateway for a tunnel, so that there is nothing to look up.
  static func throughTunnel() -> Leg {
    let leg = Leg()
    leg.lookupEnd = leg.start
    leg.tunnelStart = leg.start
    return leg
  }

  /// For a tunnel that gets no TLS.
  func opened(on connection: ConnectionDetails) {
    tunnel = (.now, ConnectionDetails(local: connection.local, remote: connection.remote))
  }

  var details: ConnectionDetails? { dial?.details ?? tunnel?.details }

  var dates: ConnectionDates {
    var dates = dial?.dates ?? ConnectionDates()
    dates.connectStartDate = tunnelStart ?? dates.connectStartDate
    dates.connectEndDate = dates.connectEndDate ?? tunnel?.opened
    return dates
  }

  /// Throws a `ResolutionFailure` or a `DialFailure` as it is, for the caller to word.
  func connect(along route: Route, offer: TLSClientProfile.Offer = .current) async throws -> EstablishedConnection {
    let found = Promise<[IPAddress]>()
    Task { [host = route.hop.host] in found.settle(await Result { try await blocking { try host.systemAddresses() } }) }
    let addresses = try await found.value().map { SocketAddress($0, port: route.hop.port) }
    lookupEnd = .now
    let dial = Dial(route, at: addresses, offer: offer, limits: Self.limits, on: Network.loop)
    let countdown = Countdown()
    defer { countdown.cancel() }
    return try await complete(dial) { made in
      countdown.start(Self.patience) {
        made.settle(.failure(ClientError(.connectionTimeout, "\(route.hop) did not answer in time")))
      }
      dial.start { made.settle(Self.held($0)) }
    }
  }

  /// Adds the route's TLS, if it has any.
  func connect(along route: Route, offer: TLSClientProfile.Offer = .current, over link: EstablishedConnection)
    async throws -> EstablishedConnection
  {
    let dial = Dial(route, at: [], offer: offer, limits: Self.limits, on: Network.loop)
    return try await complete(dial) { made in dial.start(over: link) { made.settle(Self.held($0)) } }
  }

  private static func held(_ result: Result<EstablishedConnection, DialFailure>) -> Result<
    EstablishedConnection, any Error
  > {
    result.mapError { $0 }.map { link in
      var held = link
      held.stream = BufferingStream(link.stream, on: Network.loop)
      return held
    }
  }

  private func complete(_ dial: Dial, starting: (Promise<EstablishedConnection>) -> Void) async throws
    -> EstablishedConnection
  {
    self.dial = dial
    let made = Promise<EstablishedConnection>()
    starting(made)
    do {
      return try await made.value()
    } catch {
      dial.cancel()
      throw error
    }
  }
}

extension Result where Failure == any Error {
  @Network init(catching body: @Network () async throws -> Success) async {
    do { self = .success(try await body()) } catch { self = .failure(error) }
  }
}
