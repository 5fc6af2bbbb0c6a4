import COpenSSL
import SallyportCrypto
import SallyportWire

/// The keys that encrypt one listener's session tickets. Each encrypts for one period and decrypts for one more, so a
/// key that leaks from memory exposes only recent tickets.
final class TicketKeys: Sendable {
  struct Key: Sendable {
    /// The key's id, which starts each of its tickets.
    let name: [UInt8] = randomBytes(count: 16)
    fileprivate let encryption: [UInt8] = randomBytes(count: 32)
    fileprivate let authentication: [UInt8] = randomBytes(count: 32)
    fileprivate let created: Instant
  }

  private let period: Interval
  /// The keys, oldest first.
  private let keys = Locked<[Key]>([])

  init(rotatingEvery period: Interval) {
    self.period = period
  }

  func encryptionKey(at now: Instant) -> Key {
    keys.withLock { keys in
      if let latest = keys.last, now < latest.created + period { return latest }
      let key = Key(created: now)
      keys = keys.filter { canDecrypt($0, at: now) } + [key]
      return key
    }
  }

  func key(named name: some Sequence<UInt8>, at now: Instant) -> Key? {
    keys.withLock { $0 }.first { $0.name.elementsEqual(name) && canDecrypt($0, at: now) }
  }

  private func canDecrypt(_ key: Key, at now: Instant) -> Bool {
    now < key.created + period + period
  }

  /// The callback that gives OpenSSL the key for a ticket. It returns 0 if there is no key, 1 for success, and 2 to
  /// also ask for a new ticket.
  static let setUpCipher:
    @convention(c) (
      OpaquePointer?, UnsafeMutablePointer<UInt8>?, UnsafeMutablePointer<UInt8>?, OpaquePointer?, OpaquePointer?, Int32
    ) -> Int32 = { ssl, name, vector, cipher, mac, encrypts in
      guard let keys = TLSEngine.serverProfile(of: ssl)?.ticketKeys, let name, let vector else { return 0 }
      let found =
        encrypts == 1
        ? keys.encryptionKey(at: .now) : keys.key(named: UnsafeBufferPointer(start: name, count: 16), at: .now)
      guard let key = found else { return 0 }
      if encrypts == 1 {
        name.update(from: key.name, count: key.name.count)
        vector.update(from: randomBytes(count: 16), count: 16)
      }
      guard EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), nil, key.encryption, vector, encrypts) == 1,
        shim_EVP_MAC_init_SHA256(mac, key.authentication, key.authentication.count) == 1
      else { return -1 }
      // Clients use a TLS 1.3 ticket only once.
      return encrypts == 0 && SSL_version(ssl) == TLS1_3_VERSION ? 2 : 1
    }
}
