import SallyportCrypto
package import SallyportPolicy
import SallyportWire

/// The parts of a store's key that the gateway holds for a device.
package struct HeldKeyParts: Equatable, Sendable {
  package let lockPart: String
  package let recoveryPart: String
}

extension RegistryTransaction {
  /// Keeps a device's escrow, and returns whether that is the one which the registry now has. The first stays, since a
  /// store may depend on it.
  package func keep(_ escrow: KeyEscrow, of device: String) throws(RegistryError) -> Bool {
    try database.execute(
      "INSERT INTO escrows VALUES (?, ?, ?, ?) ON CONFLICT (device) DO NOTHING", SQLParameter(device),
      SQLParameter(hash(of: escrow.secret)), SQLParameter(escrow.lockPart), SQLParameter(escrow.recoveryPart))
    return try keyParts(of: device, secret: escrow.secret)
      == HeldKeyParts(lockPart: escrow.lockPart, recoveryPart: escrow.recoveryPart)
  }

  /// Returns a device's parts, or nil unless it has an escrow with this secret.
  package func keyParts(of device: String, secret: String) throws(RegistryError) -> HeldKeyParts? {
    try database.query(
      "SELECT lock_part, recovery_part FROM escrows WHERE device = ? AND secret_hash = ?",
      [SQLParameter(device), SQLParameter(hash(of: secret))]
    ) { HeldKeyParts(lockPart: $0.text(0), recoveryPart: $0.text(1)) }.first
  }

  /// Closes the push channels of a device that is wiped, and forgets the parts of its store's key. Its secret's hash
  /// stays, so that it can still be told to erase itself.
  package func releaseResources(ofWiped device: String) throws(RegistryError) {
    try closeChannels(of: device)
    try database.execute(
      "UPDATE escrows SET lock_part = '', recovery_part = '' WHERE device = ?", SQLParameter(device))
  }

  /// Uses an unlock key, and returns whether it was the device's valid one. From then on it is valid only together with
  /// `attempt`, until it expires or is revoked.
  package func bindUnlockKey(_ key: SingleUseKey, for device: String, to attempt: String) throws(RegistryError) -> Bool
  {
    try database.execute(
      "UPDATE unlock_keys SET hash = ?1 WHERE device = ?2 AND hash IN (?1, ?3) AND expiry > ?4",
      SQLParameter(hash(of: "\(key.text) \(attempt)")), SQLParameter(device), SQLParameter(key.hash), SQLParameter(time)
    ) == 1
  }

  private func hash(of text: String) -> String { Digest(of: text.utf8Span.span).hex }
}
