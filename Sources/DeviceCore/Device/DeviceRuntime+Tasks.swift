import SallyportDeviceProtocol
package import SallyportPolicy
package import SallyportWire

// What a device does for its tasks and channels.

extension DeviceRuntime {
  /// How long a task that has broken off waits to learn whether an administrator's action is the cause.
  private static let revocationCheckTimeout = Duration.seconds(3)

  /// Throws unless a task may start, and counts the task as activity.
  package func authorize() async throws {
    try await confirmAuthorized()
    noteActivity()
  }

  /// Throws unless a task may start.
  ///
  /// The first task waits for the gateway's view, so that no cached response outruns a block or a wipe. A device that
  /// was refused asks again, in case the refusal was lifted while it was offline.
  package func confirmAuthorized() async throws {
    followStore()
    if currentState() == .authorized {
      try await subscription?.waitForFirstAttempt()
    } else if !machine.needsPassword {
      _ = try await subscription?.waitUntilLive(orFailureSince: scheduler.now)
    }
    try requireAuthorized()
  }

  /// Returns how to reach a server. Unless that is direct, it throws if the gateway can't be reached after `start`.
  package func routeMode(to server: Endpoint, since start: Instant) async throws -> ClientRoutes.RouteMode {
    let isDirect = routes.mode(for: server) == .direct
    let failure = isDirect ? nil : try await subscription?.waitUntilLive(orFailureSince: start)
    try requireAuthorized()
    if let failure { throw failure }
    return routes.mode(for: server)
  }

  /// Returns the administrator's action behind a task's failure, or else `error` itself. The gateway closes a device's
  /// streams before it says why.
  package func rootCause(of error: any Error) async -> any Error {
    guard (error as? any DeviceCallError)?.mayBeRevocation == true, snapshot.isReachable else { return error }
    let finished = AsyncCondition(on: scheduler)
    var isFinished = false
    let check = scheduler.spawn {
      try? await self.waitForPendingRevocation()
      isFinished = true
      finished.notify()
    }
    try? await finished.wait(atMost: Self.revocationCheckTimeout) { isFinished }
    check.cancel()
    return machine.errorForRunningTasks(in: currentState()) ?? error
  }

  package func authToken(challenge: String?, server: String?) async throws -> String {
    try await authorize()
    let request = AuthTokenRequest(challenge: challenge, server: server)
    return try await transport.call(.authToken, with: request, returning: AuthTokenResponse.self).token
  }

  /// Waits until the device is authorised. Returns false once it is wiped, and throws if its certificate is rejected.
  func waitUntilAuthorized() async throws -> Bool {
    try await stateChanged.wait { [.authorized, .wiped, .expired].contains(snapshot.state) }
    if currentState() == .expired { try requireAuthorized() }
    return currentState() != .wiped
  }

  /// Waits for `delay`, or until the gateway becomes reachable again.
  func waitBeforeRetry(_ delay: Duration) async throws {
    let reconnectsBefore = reconnectCount
    try await stateChanged.wait(atMost: delay) { reconnectCount != reconnectsBefore }
  }

  /// Asks the gateway for the device's state. If that is a refusal, waits until the subscription has enforced it.
  private func waitForPendingRevocation() async throws {
    let view = try await transport.call(.configuration, returning: DeviceView.self)
    guard view.state != .active, view.state != .expired else { return }
    try await stateChanged.wait { snapshot.state != .authorized && snapshot.state != .idleLocked }
  }
}
