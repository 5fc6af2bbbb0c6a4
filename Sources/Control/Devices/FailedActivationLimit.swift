import SallyportConfiguration
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `limits.failed_activations` as it applies to one address.
struct FailedActivationLimit: Sendable {
  private let rateLimits: DeviceRateLimits
  private let key: DeviceRateLimits.Key
  private let perMinute: Int

  init(for address: IPAddress, under snapshot: ConfigurationSnapshot, in control: ControlPlane) {
    rateLimits = control.rateLimits
    key = DeviceRateLimits.Key(address)
    perMinute = snapshot.configuration.limits.failedActivations
  }

  /// Throws if the address has failed too often.
  func check() throws(LocalRequestError) {
    try rateLimits.check(key, perMinute: perMinute)
  }

  /// Runs an attempt within the limit, and counts it if it fails through no fault of the database. Call this where
  /// attempts run one at a time, so that parallel guesses can't exceed the limit.
  func attempt<Value>(_ body: () throws -> Value) throws -> Value {
    try check()
    do {
      return try body()
    } catch let error where !(error is RegistryError) {
      rateLimits.count(key, perMinute: perMinute)
      throw error
    }
  }
}
