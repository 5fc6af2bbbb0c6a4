import SallyportConfiguration
import SallyportCrypto
import SallyportProxy
import SallyportRegistry

extension SigningKeys {
  /// Returns the keys that servers may see. Each is published before it signs, and until all that it signed has expired.
  func published(at now: Int, under settings: Configuration.Assertions) -> [SigningKey] {
    all.suffix(from: all.lastIndex { $0.signsFrom <= now - settings.overlap } ?? 0).map(\.key)
  }
}

extension Configuration.Assertions {
  /// The seconds for which a key is published before it signs, for servers that cache the keys.
  var leadTime: Int { min(86400, rotation / 2) }
  /// The seconds for which a key stays published after it stops signing. The extra hour covers auth tokens.
  var overlap: Int { lifetime + 3600 }

  /// Whether it is time to publish a new key, given the time from which the newest one signs. With
  /// `distrustingDate` it also is if that time is further ahead than a right clock would have made it.
  func isRotationDue(since last: Int?, at now: Int, distrustingDate: Bool = false) -> Bool {
    guard let last else { return true }
    return now >= last + rotation - leadTime || (distrustingDate && last > now + leadTime + ClockWatch.tolerance)
  }
}

extension RegistryTransaction {
  /// Adds a signing key if one is still due. Another process may have added one first.
  func rotateSigningKeyIfDue(under settings: Configuration.Assertions, distrustingDate: Bool) throws {
    let last = try lastRotation()
    guard settings.isRotationDue(since: last, at: time, distrustingDate: distrustingDate) else { return }
    _ = try rotateSigningKey(after: last == nil ? 0 : settings.leadTime, under: settings, by: "gateway")
  }

  /// Adds a key that starts to sign after `leadTime` seconds.
  func rotateSigningKey(after leadTime: Int, under settings: Configuration.Assertions, by actor: String) throws
    -> SigningKey
  {
    let key = try SigningKey()
    try add(key, signingFrom: time + leadTime, overlap: settings.overlap)
    try audit("signing-key.new", by: actor, subject: key.id)
    return key
  }
}
