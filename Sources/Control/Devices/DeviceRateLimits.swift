import SallyportPolicy
import SallyportProxy
import SallyportTransport
import SallyportWire

/// How often peers may try what is guessable or writes to the registry.
final class DeviceRateLimits: Sendable {
  enum Party: Hashable {
    case network(IPRange)
    case device(String)
    case channels(device: String)

    init(_ address: IPAddress) {
      self = .network(IPRange(ofHostAt: address))
    }
  }

  /// For renewals, unlocking and new versions together.
  static let writesByOneDevice = 20

  private let limiter: Locked<AttemptLimiter<Party>> = Locked(AttemptLimiter())

  func check(_ party: Party, perMinute limit: Int) throws(LocalRequestError) {
    guard limiter.withLock({ $0.admits(party, perMinute: limit, at: .now) }) else {
      throw LocalRequestError(429, "There have been too many attempts. Wait a minute.", field: ("Retry-After", "60"))
    }
  }

  func count(_ party: Party, perMinute limit: Int) {
    limiter.withLock { $0.count(party, perMinute: limit, at: .now) }
  }

  /// A device may open all its channels twice in a minute.
  func admitOpening(by device: String, limit: Int) throws(LocalRequestError) {
    let rate = 2 * limit + Self.writesByOneDevice
    try check(.channels(device: device), perMinute: rate)
    count(.channels(device: device), perMinute: rate)
  }

  func admitWrite(by device: String) throws(LocalRequestError) {
    try check(.device(device), perMinute: Self.writesByOneDevice)
    count(.device(device), perMinute: Self.writesByOneDevice)
  }
}
