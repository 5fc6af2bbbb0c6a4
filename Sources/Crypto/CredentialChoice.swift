import COpenSSL

extension [Credential] {
  /// The one to show to a server that asks for a certificate: fit for a TLS client, from an authority that the server
  /// names (if it names any), valid now, and of those the last to be issued.
  /// - Parameters:
  ///   - authorities: The `X509_NAME`s in the server's request.
  ///   - unixTime: Seconds since 1970.
  package func choice(forAuthorities authorities: [OpaquePointer], at unixTime: Int) -> Credential? {
    filter { credential in
      let isWanted = authorities.isEmpty || credential.chain.contains { authorities.contains(where: $0.isIssued) }
      return credential.leaf.suitsTLSClient && isWanted && credential.leaf.start <= unixTime
        && unixTime < credential.leaf.expiry
    }.max { $0.leaf.start < $1.leaf.start }
  }
}

extension Certificate {
  /// In seconds since 1970. An unreadable date never comes.
  package var start: Int { unixTime(of: X509_get0_notBefore(pointer)) ?? .max }

  /// OpenSSL reports every usage for a certificate that has no such extension.
  fileprivate var suitsTLSClient: Bool {
    X509_get_key_usage(pointer) & UInt32(KU_DIGITAL_SIGNATURE | KU_KEY_AGREEMENT) != 0
      && X509_get_extended_key_usage(pointer) & UInt32(XKU_SSL_CLIENT) != 0
  }

  fileprivate func isIssued(by name: OpaquePointer) -> Bool {
    X509_NAME_cmp(X509_get_issuer_name(pointer), name) == 0
  }
}
