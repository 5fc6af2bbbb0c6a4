package import FoundationEssentials
package import SallyportWire

/// What shows that a machine has changed network or has slept, after which an open connection may be dead, and a failed
/// one is worth another try.
package struct NetworkState {
  /// The seconds by which the two clocks may drift apart without a sleep.
  private static let clockTolerance: TimeInterval = 5

  private let addresses: Set<IPAddress>
  private let date: Date
  private let instant: Instant

  package init(addresses: Set<IPAddress>, date: Date, instant: Instant) {
    self.addresses = addresses
    self.date = date
    self.instant = instant
  }

  init(of transport: any DeviceTransport, on scheduler: any DeviceScheduler) {
    self.init(addresses: transport.localAddresses, date: scheduler.date, instant: scheduler.now)
  }

  package func hasChanged(since earlier: NetworkState) -> Bool {
    // The monotonic clock stands still during a sleep.
    let slept = date.timeIntervalSince(earlier.date) - (instant - earlier.instant).inSeconds
    return addresses != earlier.addresses || slept > Self.clockTolerance
  }
}
