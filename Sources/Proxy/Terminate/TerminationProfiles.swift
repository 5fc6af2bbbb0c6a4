import SallyportConfiguration
import SallyportCrypto
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The TLS settings with which the gateway answers in place of terminated servers, under one configuration.
///
/// All certificates from `termination.ca` have one key, which is made with the configuration and never leaves memory.
/// Each is signed on another thread when its host is first asked for, and then serves all workers.
final class TerminationProfiles: Sendable {
  typealias Lookup = Result<TLSServerProfile, Termination>

  /// The most certificates that are kept. Under a wildcard, clients choose the names.
  private static let cacheLimit = 1024
  /// The days for which a certificate is valid. It is used for the first of them, which leaves room for wrong clocks.
  private static let lifetimeInDays = 3
  /// The most connections that may wait for one certificate.
  private static let waiterLimit = 4096
  /// The longest common name that X.509 allows.
  private static let commonNameLimit = 64

  private struct Signed {
    let profile: TLSServerProfile
    /// When it may be used, in seconds since 1970.
    let usable: Range<Int>
    var lastUse: Instant
  }

  private struct Cache {
    var signed: [Host: Signed] = [:]
    /// The connections that wait for each certificate that is being signed.
    var waiters: [Host: [@Sendable (Lookup) -> Void]] = [:]
  }

  /// The profiles of the rules that have a certificate of their own.
  private let profilesByRule: [ObjectIdentifier: TLSServerProfile]
  private let issuer: (authority: CertifiedKey, serverKey: PrivateKey)?
  private let versions: ClosedRange<TLSVersion>
  private let resumption: Interval
  private let signer: ThreadPool
  private let cache = Locked(Cache())

  init(_ configuration: Configuration, signer: ThreadPool) throws {
    let versions = configuration.blockedProtocols.currentOffer
    let resumption = configuration.timeouts.resumption
    profilesByRule = try configuration.terminationCredentials.mapValues {
      try TLSServerProfile(credential: $0, clients: nil, resumption: resumption, versions: versions)
    }
    issuer = try configuration.terminationAuthority.map { ($0, try PrivateKey()) }
    self.versions = versions
    self.resumption = resumption
    self.signer = signer
  }

  /// Gives the profile for a host that a rule terminates. `completion` is called on `loop`, possibly before this
  /// returns. Requesters take turns at the signing thread.
  func profile(
    of host: Host, under rule: Rule, for requester: String, on loop: EventLoop, completion: @escaping (Lookup) -> Void
  ) {
    if let profile = profilesByRule[ObjectIdentifier(rule)] ?? cachedProfile(of: host) {
      return completion(.success(profile))
    }
    let reply = loop.threadSafeCallback(completion)
    let isQueued = cache.withLock { cache in
      let count = cache.waiters[host]?.count ?? 0
      guard count < Self.waiterLimit, count > 0 || signer.submit(for: requester, { self.sign(for: host) }) else {
        return false
      }
      cache.waiters[host, default: []].append(reply)
      return true
    }
    if !isQueued { reply(.failure(Termination(.overloaded, cause: "too many certificates wait to be signed"))) }
  }

  private func cachedProfile(of host: Host) -> TLSServerProfile? {
    let now = Instant.unixTime
    return cache.withLock { cache in
      guard let known = cache.signed[host], known.usable.contains(now) else { return nil }
      cache.signed[host]?.lastUse = .now
      return known.profile
    }
  }

  /// Runs on the signing thread.
  private func sign(for host: Host) {
    let now = Instant.unixTime
    let result: Lookup
    do {
      result = .success(try makeProfile(of: host))
    } catch {
      result = .failure(Termination(.tlsProtocolError, cause: "termination.ca cannot sign: \(error)"))
    }
    let (waiters, displaced) = cache.withLock { cache in
      var displaced: Signed?
      if case .success(let profile) = result {
        cache.signed[host] = Signed(profile: profile, usable: now..<now + 86400, lastUse: .now)
        if cache.signed.count > Self.cacheLimit, let stalest = cache.signed.min(by: { $0.1.lastUse < $1.1.lastUse }) {
          displaced = cache.signed.removeValue(forKey: stalest.key)
        }
      }
      return (cache.waiters.removeValue(forKey: host) ?? [], displaced)
    }
    // Freeing a profile takes a while, so that happens outside the lock.
    withExtendedLifetime(displaced) {}
    for reply in waiters { reply(result) }
  }

  private func makeProfile(of host: Host) throws(CryptoError) -> TLSServerProfile {
    guard let (authority, serverKey) = issuer else { throw CryptoError("there is none") }
    // Verifiers check a common name that looks like a domain against the CA's constraints, so an address must not be one.
    let commonName = if case .name(let name) = host, name.count <= Self.commonNameLimit { name } else { "Sallyport" }
    let template = CertificateTemplate(.server([host]), commonName: commonName, days: Self.lifetimeInDays)
    let leaf = try template.issue(for: serverKey, by: authority).leaf
    let credential = try CertifiedKey(chain: [leaf] + authority.chain.filter { !$0.isSelfSigned }, key: serverKey)
    return try TLSServerProfile(credential: credential, clients: nil, resumption: resumption, versions: versions)
  }
}
