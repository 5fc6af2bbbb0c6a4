import COpenSSL
import SallyportCrypto
import SallyportWire

/// An `SSL_CTX`. It is set up once and then only read, so every loop can use it.
final class TLSContext: @unchecked Sendable {
  let pointer: OpaquePointer
  let versions: ClosedRange<TLSVersion>

  /// Makes a context. The versions are always given, because OpenSSL's security level does not set a minimum version.
  init(method: OpaquePointer?, versions: ClosedRange<TLSVersion>, ciphers: String) throws(CryptoError) {
    guard let pointer = SSL_CTX_new(method) else { throw CryptoError("cannot set up TLS") }
    self.pointer = pointer
    self.versions = versions
    guard shim_SSL_CTX_set_min_proto_version(pointer, Int32(versions.lowerBound.rawValue)) == 1,
      shim_SSL_CTX_set_max_proto_version(pointer, Int32(versions.upperBound.rawValue)) == 1,
      SSL_CTX_set_cipher_list(pointer, ciphers) == 1,
      SSL_CTX_set_ciphersuites(pointer, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256")
        == 1
    else { throw CryptoError("cannot choose TLS versions and ciphers") }
    shim_SSL_CTX_set_mode(
      pointer, Int(SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER))
    shim_SSL_CTX_set_session_cache_mode(pointer, Int(SSL_SESS_CACHE_OFF))
    TrustStore.configure(SSL_CTX_get0_param(pointer))
  }

  deinit {
    SSL_CTX_free(pointer)
  }

  func present(_ credential: CertifiedKey) throws(CryptoError) {
    guard SSL_CTX_use_certificate(pointer, credential.chain.first?.pointer) == 1,
      credential.chain.dropFirst().allSatisfy({ shim_SSL_CTX_add1_chain_cert(pointer, $0.pointer) == 1 }),
      SSL_CTX_use_PrivateKey(pointer, credential.key.pointer) == 1
    else { throw CryptoError("cannot use the certificate and key") }
  }

  /// Sets how peers are verified. `verify` replaces OpenSSL's own check of a chain, and is passed `profile`, which must
  /// outlive each connection.
  func trust(
    _ store: TrustStore, for profile: AnyObject,
    verify: @escaping @convention(c) (OpaquePointer?, UnsafeMutableRawPointer?) -> Int32
  ) {
    SSL_CTX_set1_cert_store(pointer, store.pointer)
    SSL_CTX_set_cert_verify_callback(pointer, verify, Unmanaged.passUnretained(profile).toOpaque())
  }
}
