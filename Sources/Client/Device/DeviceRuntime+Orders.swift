import FoundationEssentials
import SallyportPolicy
import SallyportSecureStore

// What the gateway's word does to a device.

extension DeviceRuntime {
  private static let confirmationTries = 4

  func hear(_ view: DeviceView) async throws {
    guard let membership else { return }
    standing.hear(view, at: Date())
    setReachable(true)
    guard view.state != "wiped" else { return try await wipe() }
    if let routes = view.routes { signposts = ClientRoutes(routes) }
    membership.adopt(authorities: view.gatewayAuthorities)
    await holdingStore { await membership.save(standing.contact) }
    try await renewIfDue()
  }

  func watchFailed(with error: ClientError) {
    if error.code == .unauthenticated { standing.isRejected = true }
    setReachable(error.isVerdict || error.code == .unauthenticated || state == .wiped)
    settle()
  }

  /// For a device that is connected and hears nothing new.
  func keepUp() async {
    await membership?.save(standing.contact)
    try? await renewIfDue()
  }

  private func renewIfDue() async throws {
    guard let view = standing.contact?.view, let expiry = try await membership?.renewIfDue(under: view) else { return }
    events.send(.certificateRenewed(expires: expiry))
    watch?.restart()
  }

  /// Tasks end last, since a program may exit when its task does. If the store can't be erased, the watch tries again.
  private func wipe() async throws {
    defer { endJobs(with: standing.objection(in: .wiped)) }
    try await blocking { [secureStore] in try secureStore.wipe() }
    var backoff = Backoff()
    for _ in 0..<Self.confirmationTries {
      guard (try? await uplink.call("POST", "wiped") as Nothing) == nil else { break }
      endJobs(with: standing.objection(in: .wiped))
      try? await Task.sleep(for: backoff.next())
    }
    standing.isWiped = true
    stop()
  }
}
