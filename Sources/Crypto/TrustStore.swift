import COpenSSL

/// The certificate authorities that are trusted to sign a peer's chain.
package struct TrustAnchors: Sendable {
  /// Whether the operating system's store counts too.
  package let includesSystem: Bool
  package let certificates: [Certificate]

  package init(includesSystem: Bool, certificates: [Certificate]) {
    self.includesSystem = includesSystem
    self.certificates = certificates
  }
}

/// A store that verifies chains against the authorities that an operator has listed.
///
/// OpenSSL ends a chain at the first certificate that it trusts. A listed intermediate would then hide its root, with
/// the root's name constraints, purposes, dates and revocation list. So only the topmost of the listed certificates are
/// trusted, and the others just help to build chains up to those.
package final class TrustStore: @unchecked Sendable {
  /// The underlying `X509_STORE`, valid while this object lives.
  package let pointer: OpaquePointer
  /// The listed certificates at which chains end.
  package private(set) var anchors: [Certificate] = []
  /// The listed certificates whose issuer is trusted too.
  package private(set) var intermediates: [Certificate] = []

  package init(_ trust: TrustAnchors) throws(CryptoError) {
    guard let store = X509_STORE_new() else { throw CryptoError("cannot make a store of CAs") }
    pointer = store
    guard !trust.includesSystem || X509_STORE_set_default_paths(pointer) == 1 else {
      throw CryptoError("cannot load the system's CAs")
    }
    classify(trust.certificates, besideSystem: trust.includesSystem)
    guard anchors.allSatisfy({ X509_STORE_add_cert(pointer, $0.pointer) == 1 }) else {
      throw CryptoError("cannot trust a certificate")
    }
  }

  deinit { X509_STORE_free(pointer) }

  /// Sets the options that apply to every chain on an `X509_VERIFY_PARAM`.
  package static func configure(_ parameters: OpaquePointer?) {
    // An anchor need not be a root.
    X509_VERIFY_PARAM_set_flags(parameters, UInt(X509_V_FLAG_PARTIAL_CHAIN))
    // Keys of 2048 bits and no SHA-1 signatures, even where a cipher list lowers the level for an old handshake.
    X509_VERIFY_PARAM_set_auth_level(parameters, 2)
  }

  /// Verifies the chain in an `X509_STORE_CTX` that was set up with this store.
  package func verify(_ context: OpaquePointer?) -> Bool {
    guard !intermediates.isEmpty else { return X509_verify_cert(context) == 1 }
    let sent = X509_STORE_CTX_get0_untrusted(context)
    defer { X509_STORE_CTX_set0_untrusted(context, sent) }
    return Self.withStack(of: intermediates + Certificate.all(retaining: sent)) { candidates in
      X509_STORE_CTX_set0_untrusted(context, candidates)
      return X509_verify_cert(context) == 1
    }
  }

  /// Verifies the first certificate, with the others as its possible issuers, and returns OpenSSL's reason if that
  /// fails. Dates are ignored.
  package func verificationError(for chain: [Certificate]) -> String? {
    Self.withStack(of: chain) { sent in
      withContext(for: chain.first, sent: sent) { context in
        Self.configure(X509_STORE_CTX_get0_param(context))
        X509_STORE_CTX_set_flags(context, UInt(X509_V_FLAG_NO_CHECK_TIME))
        guard !verify(context) else { return nil }
        return String(cString: X509_verify_cert_error_string(Int(X509_STORE_CTX_get_error(context))))
      }
    }
  }

  /// Divides the listed certificates into anchors and intermediates. It works from the top down, so that authorities
  /// which only sign each other end up as anchors.
  private func classify(_ listed: [Certificate], besideSystem: Bool) {
    var unplaced: [Certificate] = []
    for certificate in listed {
      if certificate.isSelfSigned {
        anchors.append(certificate)
      } else if besideSystem, hasIssuerInStore(certificate) {
        intermediates.append(certificate)
      } else if listed.contains(where: certificate.isSigned) {
        unplaced.append(certificate)
      } else {
        anchors.append(certificate)
      }
    }
    while let index = unplaced.firstIndex(where: { (anchors + intermediates).contains(where: $0.isSigned) }) {
      intermediates.append(unplaced.remove(at: index))
    }
    anchors += unplaced
  }

  private func hasIssuerInStore(_ certificate: Certificate) -> Bool {
    withContext(for: certificate, sent: nil) { context in
      var issuer: OpaquePointer?
      guard X509_STORE_CTX_get1_issuer(&issuer, context, certificate.pointer) == 1, let issuer else { return false }
      return certificate.isSigned(by: Certificate(owning: issuer))
    }
  }

  private func withContext<Result>(
    for certificate: Certificate?, sent: OpaquePointer?, _ body: (OpaquePointer?) -> Result
  )
    -> Result
  {
    let context = X509_STORE_CTX_new()
    defer {
      X509_STORE_CTX_free(context)
      ERR_clear_error()
    }
    X509_STORE_CTX_init(context, pointer, certificate?.pointer, sent)
    return body(context)
  }

  /// Calls `body` with the certificates as a `STACK_OF(X509)`.
  private static func withStack<Result>(of certificates: [Certificate], _ body: (OpaquePointer?) -> Result) -> Result {
    let stack = shim_sk_X509_new()
    defer {
      shim_sk_X509_free(stack)
      withExtendedLifetime(certificates) {}
    }
    for certificate in certificates { shim_sk_X509_push(stack, certificate.pointer) }
    return body(stack)
  }
}
