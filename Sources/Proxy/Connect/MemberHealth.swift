package import SallyportWire

/// The members of clusters that have recently failed for one worker, and so are set aside.
package final class MemberHealth {
  private static let sizeLimit = 16384

  var random: SplitMix
  var duration: Interval
  private var setAsideUntil: [Endpoint: Instant] = [:]

  init(setAsideFor duration: Interval, seed: UInt64) {
    random = SplitMix(state: seed)
    self.duration = duration
  }

  package var membersSetAside: [Endpoint] { setAsideUntil.keys.filter(isSetAside) }

  func isSetAside(_ member: Endpoint) -> Bool {
    setAsideUntil[member].map { $0 > .now } ?? false
  }

  func setAside(_ member: Endpoint) {
    // A member without a port of its own has as many endpoints as the rule has ports.
    if setAsideUntil.count >= Self.sizeLimit { setAsideUntil = [:] }
    setAsideUntil[member] = .now + duration
  }

  func restore(_ member: Endpoint) {
    setAsideUntil[member] = nil
  }
}
