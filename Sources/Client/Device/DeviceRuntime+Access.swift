import FoundationEssentials
import SallyportPolicy
import SallyportSecureStore
import SallyportTransport
import SallyportWire

// What a device does for its tasks.

extension DeviceRuntime: Access {
  /// How long a task that has broken off waits to learn whether an order is the cause.
  private static let inquiryPatience: Interval = .seconds(3)

  nonisolated var store: SecureStore? { secureStore }

  var names: (user: String, device: String, app: String)? {
    (membership?.enrolment).map { (standing.contact?.view.user ?? $0.user, $0.device, $0.app) }
  }

  var isAuthorized: Bool { state == .authorized }
  var isConnected: Bool { status.withLock { $0.isReachable } }

  func admit(_ job: Job) async throws {
    try await authorize()
    let slot = jobs.insert(job)
    job.atEnd { self.jobs.remove(at: slot) }
  }

  func way(to server: Endpoint, since start: Instant) async throws -> ClientRoutes.RouteMode {
    let failure = signposts.way(to: server) == .direct ? nil : try await watch?.outcome(since: start)
    try check()
    if let failure { throw failure }
    return signposts.way(to: server)
  }

  /// The gateway cuts a device's streams before it says why.
  func cause(behind error: any Error) async -> any Error {
    guard let failure = error as? ClientError, failure.mayComeOfOrder, isConnected else { return error }
    try? await within(Self.inquiryPatience, else: .cancelled) { [self] in
      let view: DeviceView = try await uplink.call("GET", "configuration")
      guard !["active", "expired"].contains(view.state) else { return }
      try await changes.wait { ![.authorized, .idleLocked].contains(status.withLock { $0.state }) }
    }
    return standing.objectionToRunningTasks(in: state) ?? error
  }

  /// The first task waits for the gateway's word, so that no cached answer outruns an order. A device that was refused
  /// asks again, in case that has been lifted while it was offline.
  func authorize() async throws {
    if state == .authorized {
      _ = try await watch?.firstOutcome()
    } else if standing.lock == nil {
      _ = try await watch?.outcome(since: .now)
    }
    try check()
    noteActivity()
  }

  func authToken(challenge: String?, server: String?) async throws -> String {
    struct Answer: Decodable {
      let token: String
    }
    try await authorize()
    let body = ["challenge": challenge, "server": server].compactMapValues(\.self)
    return try await (uplink.call("POST", "auth-token", body: body) as Answer).token
  }

  /// False once the device is wiped. Throws if it can never be authorised again.
  func waitUntilAuthorized() async throws -> Bool {
    try await changes.wait { [.authorized, .wiped, .expired].contains(status.withLock { $0.state }) }
    if state == .expired { try check() }
    return state != .wiped
  }

  /// Ends early when the gateway comes back.
  func pause(for duration: Duration) async throws {
    let countdown = Countdown()
    let comebacksBefore = comebacks
    var isOver = false
    countdown.start(Interval(duration)) { [changes] in
      isOver = true
      changes.notify()
    }
    defer { countdown.cancel() }
    try await changes.wait { isOver || comebacks != comebacksBefore }
  }
}

extension ClientError {
  fileprivate var mayComeOfOrder: Bool {
    [.connectionTerminated, .revoked].contains(code) || (code == .deviceWiped && gatewayStatus != nil)
  }
}
