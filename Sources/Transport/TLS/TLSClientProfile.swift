import COpenSSL
package import SallyportCrypto
package import SallyportWire

/// Everything that makes a connection to a server trusted. Pools tell profiles apart by identity.
package final class TLSClientProfile: Hashable, Sendable {
  /// Which versions a handshake offers. The old ones need settings that no other connection should have.
  package enum Offer: Sendable {
    case current, legacy
  }

  private let current: TLSContext
  private let legacy: TLSContext?

  package init(trust: TrustAnchors, versions: ClosedRange<TLSVersion>, legacyVersions: ClosedRange<TLSVersion>?)
    throws(CryptoError)
  {
    let ciphers = "DEFAULT:!aNULL:!eNULL:!RC4:!PSK:!SRP"
    current = try TLSContext(method: TLS_client_method(), versions: versions, ciphers: ciphers + ":@SECLEVEL=2")
    SSL_CTX_set_verify(current.pointer, SSL_VERIFY_PEER, nil)
    try current.trust(trust.certificates)
    guard !trust.includesSystem || SSL_CTX_set_default_verify_paths(current.pointer) == 1 else {
      throw CryptoError("cannot load the system's CAs")
    }

    // TLS 1.0 and 1.1 sign their handshakes with MD5 and SHA-1, which only level 0 admits.
    legacy = try legacyVersions.map { versions throws(CryptoError) in
      try TLSContext(method: TLS_client_method(), versions: versions, ciphers: ciphers + ":@SECLEVEL=0")
    }
    guard let legacy else { return }
    SSL_CTX_set_verify(legacy.pointer, SSL_VERIFY_PEER, nil)
    SSL_CTX_set1_cert_store(legacy.pointer, SSL_CTX_get_cert_store(current.pointer))
    // Servers of that age may predate RFC 5746, so nothing may be renegotiated with them.
    SSL_CTX_set_options(legacy.pointer, shim_SSL_OP_LEGACY_SERVER_CONNECT | shim_SSL_OP_NO_RENEGOTIATION)
  }

  package var hasLegacyOffer: Bool { legacy != nil }

  func context(for offer: Offer) -> TLSContext {
    offer == .legacy ? legacy ?? current : current
  }

  package static func == (left: TLSClientProfile, right: TLSClientProfile) -> Bool { left === right }

  package func hash(into hasher: inout Hasher) {
    hasher.combine(ObjectIdentifier(self))
  }
}
