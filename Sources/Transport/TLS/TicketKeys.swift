import COpenSSL
import SallyportCrypto
import SallyportWire

/// The keys that seal one listener's session tickets. Each seals for one period and opens for one more, so a key that
/// leaks from memory opens only recent tickets.
final class TicketKeys: Sendable {
  struct Key: Sendable {
    /// Stands at the start of each ticket.
    let name: [UInt8] = randomBytes(count: 16)
    fileprivate let encryption: [UInt8] = randomBytes(count: 32)
    fileprivate let authentication: [UInt8] = randomBytes(count: 32)
    fileprivate let created: Instant
  }

  private let period: Interval
  /// Oldest first.
  private let keys: Locked<[Key]> = Locked([])

  init(rotatingEvery period: Interval) {
    self.period = period
  }

  func keyForSealing(at now: Instant) -> Key {
    keys.withLock { keys in
      if let latest = keys.last, now < latest.created + period { return latest }
      let key = Key(created: now)
      keys = keys.filter { opens($0, at: now) } + [key]
      return key
    }
  }

  func key(named name: some Sequence<UInt8>, at now: Instant) -> Key? {
    keys.withLock { $0 }.first { $0.name.elementsEqual(name) && opens($0, at: now) }
  }

  private func opens(_ key: Key, at now: Instant) -> Bool {
    now < key.created + period + period
  }

  /// Tells OpenSSL the key for a ticket. The result is 0 for none, 1 for done, and 2 to also ask for a new ticket.
  static let setUpCipher:
    @convention(c) (
      OpaquePointer?, UnsafeMutablePointer<UInt8>?, UnsafeMutablePointer<UInt8>?, OpaquePointer?, OpaquePointer?, Int32
    ) -> Int32 = { ssl, name, vector, cipher, mac, seals in
      guard let keys = TLSEngine.serverProfile(of: ssl)?.ticketKeys, let name, let vector else { return 0 }
      let found =
        seals == 1
        ? keys.keyForSealing(at: .now) : keys.key(named: UnsafeBufferPointer(start: name, count: 16), at: .now)
      guard let key = found else { return 0 }
      if seals == 1 {
        name.update(from: key.name, count: key.name.count)
        vector.update(from: randomBytes(count: 16), count: 16)
      }
      guard EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), nil, key.encryption, vector, seals) == 1,
        shim_EVP_MAC_init_SHA256(mac, key.authentication, key.authentication.count) == 1
      else { return -1 }
      // Clients use a TLS 1.3 ticket only once.
      return seals == 0 && SSL_version(ssl) == TLS1_3_VERSION ? 2 : 1
    }
}
