import SallyportPolicy
import SallyportProxy
import SallyportTransport
import SallyportWire

/// The rate limits on device requests that could guess a key, or that write to the registry.
final class DeviceRateLimits: Sendable {
  /// What attempts are counted against.
  enum Key: Hashable {
    case network(IPRange)
    case device(String)
    case channels(device: String)
    case logs(device: String)

    init(_ address: IPAddress) {
      self = .network(IPRange(ofHostAt: address))
    }
  }

  /// The writes that a device may make in a minute: renewals, unlocks, vouching and reports of new versions together.
  static let writesPerDevice = 20

  // A full table forgets entries, and anybody can add networks. So each kind of key has a table of its own.
  private let networks = Locked(AttemptLimiter<Key>())
  private let writes = Locked(AttemptLimiter<Key>())
  private let openings = Locked(AttemptLimiter<Key>())
  private let logUploads = Locked(AttemptLimiter<Key>())

  /// Throws if the limit is reached. It does not count the attempt.
  func check(_ key: Key, perMinute limit: Int) throws(LocalRequestError) {
    guard table(for: key).withLock({ $0.admits(key, perMinute: limit, at: .now) }) else {
      throw LocalRequestError(429, "There have been too many attempts. Wait a minute.", header: ("Retry-After", "60"))
    }
  }

  func count(_ key: Key, perMinute limit: Int) {
    table(for: key).withLock { $0.count(key, perMinute: limit, at: .now) }
  }

  /// Checks and counts the opening of a channel. A device may open all its channels twice in a minute.
  func admitOpening(by device: String, limit: Int) throws(LocalRequestError) {
    let rate = 2 * limit + Self.writesPerDevice
    try check(.channels(device: device), perMinute: rate)
    count(.channels(device: device), perMinute: rate)
  }

  /// Checks and counts the beginning or cancelling of an upload, which never uses up a device's renewals.
  func admitLogUpload(by device: String) throws(LocalRequestError) {
    try check(.logs(device: device), perMinute: Self.writesPerDevice)
    count(.logs(device: device), perMinute: Self.writesPerDevice)
  }

  /// Checks and counts a write to the registry.
  func admitWrite(by device: String) throws(LocalRequestError) {
    try check(.device(device), perMinute: Self.writesPerDevice)
    count(.device(device), perMinute: Self.writesPerDevice)
  }

  private func table(for key: Key) -> Locked<AttemptLimiter<Key>> {
    switch key {
    case .network: networks
    case .device: writes
    case .channels: openings
    case .logs: logUploads
    }
  }
}
