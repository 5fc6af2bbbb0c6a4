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
  /// How long a key is published before it signs, for servers that cache the keys.
  var notice: Int { min(86400, rotation / 2) }
  /// How long it stays published afterwards. Auth tokens are shorter than the hour.
  var overlap: Int { lifetime + 3600 }

  func isRotationDue(since last: Int?, at now: Int) -> Bool {
    last.map { now >= $0 + rotation - notice } ?? true
  }
}

extension RegistryTransaction {
  /// Another process may have got here first.
  func rotateSigningKeyIfDue(under settings: Configuration.Assertions) throws {
    let last = try lastRotation()
    guard settings.isRotationDue(since: last, at: time) else { return }
    _ = try rotateSigningKey(after: last == nil ? 0 : settings.notice, under: settings, by: "gateway")
  }

  func rotateSigningKey(after notice: Int, under settings: Configuration.Assertions, by actor: String) throws
    -> SigningKey
  {
    let key = try SigningKey()
    try add(key, signingFrom: time + notice, overlap: settings.overlap)
    try audit("signing-key.new", by: actor, subject: key.id)
    return key
  }
}
