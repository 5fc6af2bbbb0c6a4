import COpenSSL
package import SallyportCrypto
package import SallyportWire

/// The TLS settings for connections to servers: versions, trusted authorities, pins and client certificates. Pools tell
/// profiles apart by identity.
package final class TLSClientProfile: Hashable, Sendable {
  /// Which versions a handshake offers. The old ones need settings that no other connection should have.
  package enum VersionOffer: Sendable {
    case current, legacy
  }

  private static let ciphers = "DEFAULT:!aNULL:!eNULL:!RC4:!PSK:!SRP"

  private let current: TLSContext
  private let legacy: TLSContext?
  private let pins: Set<Digest>
  private let store: TrustStore
  private let trustsSystem: Bool
  private let authorityKeys: Set<Digest>
  /// The digest that identifies its client certificate, if it has a fixed one.
  private let clientCertificateDigest: Digest?
  private let candidates: [CertifiedKey]

  /// Makes a base profile. A server that asks for a certificate is shown the most suitable of `candidates`.
  package convenience init(
    trust: TrustAnchors, versions: ClosedRange<TLSVersion>, legacyVersions: ClosedRange<TLSVersion>?,
    candidates: [CertifiedKey] = []
  )
    throws(CryptoError)
  {
    try self.init(
      versions: versions, legacyVersions: legacyVersions, pins: [], store: TrustStore(trust),
      trustsSystem: trust.includesSystem, authorityKeys: Set(trust.certificates.compactMap(\.publicKeyDigest)),
      clientCertificateDigest: nil, candidates: candidates)
    for context in [current, legacy].compactMap({ $0 }) where !candidates.isEmpty {
      SSL_CTX_set_cert_cb(context.pointer, Self.chooseCandidate, Unmanaged.passUnretained(self).toOpaque())
    }
  }

  /// A profile with the versions and authorities of `base`, for a server that wants a certificate or is pinned.
  package convenience init(like base: TLSClientProfile, presenting credential: CertifiedKey?, pins: Set<Digest>)
    throws(CryptoError)
  {
    try self.init(
      versions: base.current.versions, legacyVersions: base.legacy?.versions, pins: pins, store: base.store,
      trustsSystem: base.trustsSystem, authorityKeys: base.authorityKeys,
      clientCertificateDigest: credential?.leaf.revocationKey)
    for context in [current, legacy].compactMap({ $0 }) {
      if let credential { try context.present(credential) }
    }
  }

  /// Makes a profile that accepts only the server with this key, whatever its certificate's names, dates and issuer.
  package convenience init(onlyKey key: Digest) throws(CryptoError) {
    try self.init(
      versions: .tls12 ... .tls13, legacyVersions: nil, pins: [key],
      store: TrustStore(TrustAnchors(includesSystem: false, certificates: [])), trustsSystem: false, authorityKeys: [],
      clientCertificateDigest: nil)
    current.trust(store, for: self, verify: Self.verifyOwnKey)
  }

  private init(
    versions: ClosedRange<TLSVersion>, legacyVersions: ClosedRange<TLSVersion>?, pins: Set<Digest>, store: TrustStore,
    trustsSystem: Bool,
    authorityKeys: Set<Digest>, clientCertificateDigest: Digest?, candidates: [CertifiedKey] = []
  ) throws(CryptoError) {
    self.candidates = candidates
    self.store = store
    self.pins = pins
    self.trustsSystem = trustsSystem
    self.authorityKeys = authorityKeys
    self.clientCertificateDigest = clientCertificateDigest
    current = try TLSContext(method: TLS_client_method(), versions: versions, ciphers: Self.ciphers + ":@SECLEVEL=2")
    SSL_CTX_set_verify(current.pointer, SSL_VERIFY_PEER, nil)

    // TLS 1.0 and 1.1 sign their handshakes with MD5 and SHA-1, which only level 0 admits.
    legacy = try legacyVersions.map { versions throws(CryptoError) in
      try TLSContext(method: TLS_client_method(), versions: versions, ciphers: Self.ciphers + ":@SECLEVEL=0")
    }
    current.trust(store, for: self, verify: Self.verifyChain)
    guard let legacy else { return }
    legacy.trust(store, for: self, verify: Self.verifyChain)
    SSL_CTX_set_verify(legacy.pointer, SSL_VERIFY_PEER, nil)
    // Servers of that age may predate RFC 5746, so nothing may be renegotiated with them.
    SSL_CTX_set_options(legacy.pointer, shim_SSL_OP_LEGACY_SERVER_CONNECT | shim_SSL_OP_NO_RENEGOTIATION)
  }

  private static let chooseCandidate: @convention(c) (OpaquePointer?, UnsafeMutableRawPointer?) -> Int32 = {
    ssl, profile in
    guard let profile else { return 0 }
    let list = SSL_get0_peer_CA_list(ssl)
    let names = (0..<max(0, shim_sk_X509_NAME_num(list))).compactMap { shim_sk_X509_NAME_value(list, $0) }
    let candidates = Unmanaged<TLSClientProfile>.fromOpaque(profile).takeUnretainedValue().candidates
    guard let chosen = candidates.selectClientCertificate(forAuthorities: names, at: Instant.unixTime) else { return 1 }
    let isUsable =
      SSL_use_cert_and_key(ssl, chosen.leaf.pointer, chosen.key.pointer, nil, 1) == 1
      && chosen.chain.dropFirst().allSatisfy { shim_SSL_add1_chain_cert(ssl, $0.pointer) == 1 }
    return isUsable ? 1 : 0
  }

  /// The callback that verifies a server's chain and pins.
  ///
  /// Pins are checked inside the handshake, so that a server with the wrong key never sees our certificate. Only the
  /// verified chain counts for them, since a server can send any other certificate along with it.
  private static let verifyChain: @convention(c) (OpaquePointer?, UnsafeMutableRawPointer?) -> Int32 = {
    store, profile in
    guard let profile = profile.map({ Unmanaged<TLSClientProfile>.fromOpaque($0).takeUnretainedValue() }),
      profile.store.verify(store)
    else { return 0 }
    let pins = profile.pins
    guard !pins.isEmpty else { return 1 }
    let keys = Certificate.all(retaining: X509_STORE_CTX_get0_chain(store)).compactMap(\.publicKeyDigest)
    guard pins.isDisjoint(with: keys) else { return 1 }
    X509_STORE_CTX_set_error(store, X509_V_ERR_APPLICATION_VERIFICATION)
    return 0
  }

  /// The callback for `init(onlyKey:)`. It checks only the server's first certificate, since the handshake proves
  /// possession of that key and of no other.
  private static let verifyOwnKey: @convention(c) (OpaquePointer?, UnsafeMutableRawPointer?) -> Int32 = {
    store, profile in
    guard let leaf = X509_STORE_CTX_get0_cert(store), let profile else { return 0 }
    let pins = Unmanaged<TLSClientProfile>.fromOpaque(profile).takeUnretainedValue().pins
    if let key = Certificate(retaining: leaf).publicKeyDigest, pins.contains(key) { return 1 }
    X509_STORE_CTX_set_error(store, X509_V_ERR_APPLICATION_VERIFICATION)
    return 0
  }

  package var hasLegacyOffer: Bool { legacy != nil }
  var hasCertificate: Bool { clientCertificateDigest != nil || !candidates.isEmpty }

  /// Returns why this profile rejects a server that an earlier profile accepted, or nil if it accepts it too.
  package func rejection(of server: VerifiedServer) -> String? {
    guard server.keys.contains(where: authorityKeys.contains) || (trustsSystem && server.isTrustedBySystem) else {
      return "the server's authority is no longer trusted"
    }
    return pins.isEmpty || !pins.isDisjoint(with: server.keys) ? nil : "no key in the server's chain is pinned"
  }

  /// Whether an earlier profile has verified the server's chain as far up as this one would. It has not if the issuer of
  /// the chain's last certificate has been listed since.
  package func hasSeenRoot(of server: VerifiedServer) -> Bool {
    !store.intermediates.contains { $0.publicKeyDigest == server.keys.last }
      || store.anchors.contains { $0.publicKeyDigest == server.keys.last }
  }

  package func presentsSameCertificate(as other: TLSClientProfile) -> Bool {
    clientCertificateDigest == other.clientCertificateDigest
  }

  func verifiedServer(of session: TLSSession) -> VerifiedServer {
    VerifiedServer(
      keys: session.serverKeys, isTrustedBySystem: authorityKeys.isDisjoint(with: session.serverKeys),
      version: session.version, channelBinding: session.channelBinding)
  }

  func context(for offer: VersionOffer) -> TLSContext {
    offer == .legacy ? legacy ?? current : current
  }

  package static func == (left: TLSClientProfile, right: TLSClientProfile) -> Bool { left === right }

  package func hash(into hasher: inout Hasher) {
    hasher.combine(ObjectIdentifier(self))
  }
}
