package import SallyportMetrics
package import SallyportTransport
package import SallyportWire

/// An attempt to make one connection, with the dates of its stages.
@NetworkActor package final class ConnectAttempt {
  /// The machine's addresses have changed during an attempt, which may therefore never be answered.
  struct NetworkChanged: Error {}

  private static let networkCheckInterval: Interval = .milliseconds(500)
  /// The limit for the TCP and TLS handshakes together, where nothing else limits the time.
  private static let timeout: Interval = .seconds(10)
  nonisolated static let limits = OutgoingLimits(
    headSize: 256 << 10, idleTimeout: .seconds(60), idleConnections: 0)

  package let start: Instant = .now
  package private(set) var lookupEnd: Instant?
  /// Whether `connect` throws `NetworkChanged`, for a caller that then tries again.
  var endsOnNetworkChange = false
  private let networkCheck = LoopTimer()
  private var dial: Dial?
  private var tunnelStart: Instant?
  private var tunnel: (opened: Instant, details: ConnectionDetails)?

  package init() {}

  /// Makes an attempt that starts by asking the gateway for a tunnel, so that there is no name to look up.
  static func throughTunnel() -> ConnectAttempt {
    let attempt = ConnectAttempt()
    attempt.lookupEnd = attempt.start
    attempt.tunnelStart = attempt.start
    return attempt
  }

  /// Records that a tunnel which gets no TLS is open.
  func opened(on connection: ConnectionDetails) {
    tunnel = (.now, ConnectionDetails(local: connection.local, remote: connection.remote))
  }

  package var details: ConnectionDetails? { dial?.details ?? tunnel?.details }

  var dates: ConnectionDates {
    var dates = dial?.dates ?? ConnectionDates()
    dates.connectStartDate = tunnelStart ?? dates.connectStartDate
    dates.connectEndDate = dates.connectEndDate ?? tunnel?.opened
    return dates
  }

  /// Resolves the first hop and connects. It throws a `ResolutionFailure` or a `DialFailure` unchanged, for the caller
  /// to describe.
  package func connect(along route: Route, offer: TLSClientProfile.VersionOffer = .current) async throws
    -> EstablishedConnection
  {
    let found = Promise<[IPAddress]>()
    let ownAddresses = endsOnNetworkChange ? try? IPAddress.interfaceAddresses() : nil
    defer { networkCheck.cancel() }
    fail(found, onChangeFrom: ownAddresses)
    Task { [host = route.hop.host] in
      found.complete(await Result { try await blocking { try host.systemAddresses() } })
    }
    let addresses = try await found.value().map { SocketAddress($0, port: route.hop.port) }
    lookupEnd = .now
    let dial = Dial(route, at: addresses, offer: offer, limits: Self.limits, on: NetworkActor.loop)
    let timer = LoopTimer()
    defer { timer.cancel() }
    return try await run(dial) { established in
      timer.start(after: Self.timeout) {
        established.complete(.failure(ClientError(.connectionTimeout, "\(route.hop) did not answer in time")))
      }
      fail(established, onChangeFrom: ownAddresses)
      dial.start { established.complete(Self.buffered($0)) }
    }
  }

  /// Adds the route's TLS, if it has any.
  func connect(along route: Route, offer: TLSClientProfile.VersionOffer = .current, over lower: EstablishedConnection)
    async throws -> EstablishedConnection
  {
    let dial = Dial(route, at: [], offer: offer, limits: Self.limits, on: NetworkActor.loop)
    return try await run(dial) { established in dial.start(over: lower) { established.complete(Self.buffered($0)) } }
  }

  /// Fails a step once the machine's addresses are no longer these. Nil stands for no check.
  private func fail<Value>(_ step: Promise<Value>, onChangeFrom addresses: Set<IPAddress>?) {
    guard let addresses else { return }
    networkCheck.start(after: Self.networkCheckInterval) { [self] in
      let hasChanged = (try? IPAddress.interfaceAddresses()) ?? addresses != addresses
      if hasChanged { step.complete(.failure(NetworkChanged())) } else { fail(step, onChangeFrom: addresses) }
    }
  }

  private static func buffered(_ result: Result<EstablishedConnection, DialFailure>) -> Result<
    EstablishedConnection, any Error
  > {
    result.mapError { $0 }.map { established in
      var buffered = established
      buffered.stream = BufferingStream(established.stream, on: NetworkActor.loop)
      return buffered
    }
  }

  private func run(_ dial: Dial, starting: (Promise<EstablishedConnection>) -> Void) async throws
    -> EstablishedConnection
  {
    self.dial = dial
    let established = Promise<EstablishedConnection>()
    starting(established)
    do {
      return try await established.value()
    } catch {
      dial.cancel()
      throw error
    }
  }
}

extension Result where Failure == any Error {
  @NetworkActor package init(catching body: @NetworkActor () async throws -> Success) async {
    do { self = .success(try await body()) } catch { self = .failure(error) }
  }
}
