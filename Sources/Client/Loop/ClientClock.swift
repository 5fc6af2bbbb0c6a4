package import FoundationEssentials
package import SallyportDeviceCore

/// The time by which a device and its sessions go: the system's, or in `SallyportTesting` one that a test moves.
/// Locks, timeouts and all that expires follow it. Task records always show the system's time.
package protocol ClientClock: Sendable {
  var date: Date { get }
  @NetworkActor func makeTimer() -> any DeviceTimer
}

extension ClientClock {
  /// The whole seconds since 1970.
  var unixTime: Int { Int(date.timeIntervalSince1970) }

  /// Waits for `delay`, or throws when the task is cancelled.
  @NetworkActor package func sleep(for delay: Duration) async throws {
    let timer = makeTimer()
    let elapsed = Promise<Void>()
    timer.start(after: delay) { elapsed.complete(.success(())) }
    defer { timer.cancel() }
    try await elapsed.value()
  }
}

struct SystemClock: ClientClock {
  var date: Date { Date() }

  @NetworkActor func makeTimer() -> any DeviceTimer { LoopTimer() }
}
