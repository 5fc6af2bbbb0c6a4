import COpenSSL

/// A certificate with its private key.
package struct CertifiedKey: Sendable {
  /// The key's own certificate, then those of its issuers. It is never empty.
  package let chain: [Certificate]
  package let key: PrivateKey

  package init(chain: [Certificate], key: PrivateKey) throws(CryptoError) {
    guard let leaf = chain.first, X509_check_private_key(leaf.pointer, key.pointer) == 1 else {
      ERR_clear_error()
      throw CryptoError("the key does not belong to the first certificate")
    }
    self.chain = chain
    self.key = key
  }

  package var leaf: Certificate { chain[0] }
}

extension [CertifiedKey] {
  /// Selects the certificate for a server that asks for one: fit for a TLS client, from an authority that the server
  /// names (if it names any), valid now, and of those the last to be issued.
  /// - Parameters:
  ///   - authorities: The `X509_NAME`s in the server's request.
  ///   - unixTime: Seconds since 1970.
  package func selectClientCertificate(forAuthorities authorities: [OpaquePointer], at unixTime: Int) -> CertifiedKey? {
    filter { credential in
      let isWanted = authorities.isEmpty || credential.chain.contains { authorities.contains(where: $0.isIssued) }
      return credential.leaf.suitsTLSClient && isWanted && credential.leaf.notBefore <= unixTime
        && unixTime < credential.leaf.expiry
    }.max { $0.leaf.notBefore < $1.leaf.notBefore }
  }
}

extension Certificate {
  /// The start of its validity, in seconds since 1970. An unreadable date counts as never.
  package var notBefore: Int { unixTime(of: X509_get0_notBefore(pointer)) ?? .max }

  /// Whether its key usages allow a TLS client. OpenSSL reports every usage for a certificate that has no such
  /// extension.
  fileprivate var suitsTLSClient: Bool {
    X509_get_key_usage(pointer) & UInt32(KU_DIGITAL_SIGNATURE | KU_KEY_AGREEMENT) != 0
      && X509_get_extended_key_usage(pointer) & UInt32(XKU_SSL_CLIENT) != 0
  }

  fileprivate func isIssued(by name: OpaquePointer) -> Bool {
    X509_NAME_cmp(X509_get_issuer_name(pointer), name) == 0
  }
}
