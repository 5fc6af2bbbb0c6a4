import COpenSSL
import SallyportCrypto
import SallyportWire

/// An `SSL_CTX`. It is set up once and then only read, so every loop can use it.
final class TLSContext: @unchecked Sendable {
  let pointer: OpaquePointer
  let versions: ClosedRange<TLSVersion>

  /// The versions are always given, because OpenSSL's security level is no floor for them.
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
    // Whatever the operator lists is trusted, be it a root or an intermediate.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(pointer), UInt(X509_V_FLAG_PARTIAL_CHAIN))
    // Keys of 2048 bits and no SHA-1 signatures, even where the cipher list lowers the level for an old handshake.
    X509_VERIFY_PARAM_set_auth_level(SSL_CTX_get0_param(pointer), 2)
  }

  deinit {
    SSL_CTX_free(pointer)
  }

  func present(_ credential: Credential) throws(CryptoError) {
    guard SSL_CTX_use_certificate(pointer, credential.chain.first?.pointer) == 1,
      credential.chain.dropFirst().allSatisfy({ shim_SSL_CTX_add1_chain_cert(pointer, $0.pointer) == 1 }),
      SSL_CTX_use_PrivateKey(pointer, credential.key.pointer) == 1
    else { throw CryptoError("cannot use the certificate and key") }
  }

  func trust(like other: TLSContext) {
    SSL_CTX_set1_cert_store(pointer, SSL_CTX_get_cert_store(other.pointer))
  }

  func trust(_ certificates: [Certificate]) throws(CryptoError) {
    guard certificates.allSatisfy({ X509_STORE_add_cert(SSL_CTX_get_cert_store(pointer), $0.pointer) == 1 }) else {
      throw CryptoError("cannot trust a certificate")
    }
  }
}
