import COpenSSL
package import SallyportCrypto
package import SallyportWire

/// The TLS settings of a listener. One profile serves all loops, so a session resumes on whichever loop accepts it.
/// Each profile has its own ticket keys, so no session that an earlier configuration admitted is resumed.
package final class TLSServerProfile: Sendable {
  let context: TLSContext
  /// What clients' certificates are verified against, or nil if no certificate is asked for.
  let clients: ClientTrust?
  /// For how many seconds after a full handshake its session can be resumed, however many tickets follow one another.
  let resumptionSeconds: Int
  let ticketKeys: TicketKeys

  /// Makes a profile. With authorities in `clients`, a certificate is asked for but not required, and a bad one fails
  /// the handshake.
  package init(
    credential: CertifiedKey, clients: ClientTrust?, resumption: Interval,
    versions: ClosedRange<TLSVersion> = .tls12 ... .tls13
  ) throws(CryptoError) {
    self.clients = clients?.authorities.isEmpty == false ? clients : nil
    resumptionSeconds = max(1, resumption.nanoseconds / 1_000_000_000)
    ticketKeys = TicketKeys(rotatingEvery: .seconds(resumptionSeconds))
    context = try TLSContext(
      method: TLS_server_method(), versions: versions, ciphers: "ECDHE+AESGCM:ECDHE+CHACHA20:@SECLEVEL=2")
    try context.present(credential)
    let pointer = context.pointer
    SSL_CTX_set_options(
      pointer, shim_SSL_OP_NO_RENEGOTIATION | shim_SSL_OP_CIPHER_SERVER_PREFERENCE | shim_SSL_OP_PRIORITIZE_CHACHA)
    SSL_CTX_set0_security_ex_data(pointer, unsafeBitCast(SSL_CTX_get_security_callback(pointer), to: Opaque.self))
    SSL_CTX_set_security_callback(pointer, refuseFiniteFields)
    SSL_CTX_set_num_tickets(pointer, 1)
    SSL_CTX_set_timeout(pointer, resumptionSeconds)
    SSL_CTX_set_tlsext_ticket_key_evp_cb(pointer, TicketKeys.setUpCipher)
    let revocationListExpiry = UnsafeMutableRawPointer(bitPattern: clients?.revocations.expiries.min() ?? .max)
    SSL_CTX_set_session_ticket_cb(pointer, SessionTicket.prepare, SessionTicket.validate, revocationListExpiry)
    // OpenSSL resumes no session with a client certificate unless its context has a name.
    SSL_CTX_set_session_id_context(pointer, "sallyport", 9)
    SSL_CTX_set_alpn_select_cb(pointer, selectProtocol, nil)
    guard let clients = self.clients else { return }
    context.trust(clients.store, for: self, verify: verifyChain)
    guard clients.authorities.allSatisfy({ SSL_CTX_add_client_CA(pointer, $0.pointer) == 1 }) else {
      throw CryptoError("cannot use the clients' CA")
    }
    SSL_CTX_set_verify(pointer, SSL_VERIFY_PEER, verifyClient)
  }
}

private typealias Opaque = UnsafeMutableRawPointer?
private typealias SecurityCheck =
  @convention(c) (OpaquePointer?, OpaquePointer?, Int32, Int32, Int32, Opaque, Opaque) -> Int32

/// The security callback that refuses finite-field groups. An unauthenticated client that asks for one would make us
/// work far harder than for any curve, at no cost to itself.
///
/// A list of our own would override the system's choice of curves, so the rest is left to OpenSSL's usual check.
private let refuseFiniteFields: SecurityCheck = { ssl, context, operation, bits, algorithm, subject, usualCheck in
  guard !(NID_ffdhe2048...NID_ffdhe8192).contains(algorithm) else { return 0 }
  return unsafeBitCast(usualCheck, to: SecurityCheck.self)(ssl, context, operation, bits, algorithm, subject, nil)
}

/// The ALPN callback, which prefers HTTP/2.
private let selectProtocol: SSL_CTX_alpn_select_cb_func = { _, choice, choiceLength, offer, offerLength, _ in
  let ours: StaticString = "\u{2}h2\u{8}http/1.1"
  var match: UnsafeMutablePointer<UInt8>?
  guard
    SSL_select_next_proto(&match, choiceLength, ours.utf8Start, UInt32(ours.utf8CodeUnitCount), offer, offerLength)
      == OPENSSL_NPN_NEGOTIATED
  else { return SSL_TLSEXT_ERR_NOACK }
  choice?.pointee = UnsafePointer(match)
  return SSL_TLSEXT_ERR_OK
}

/// The callback that verifies a client's chain, and then checks it for revocation and for its authority's scope.
private let verifyChain: @convention(c) (OpaquePointer?, UnsafeMutableRawPointer?) -> Int32 = { store, profile in
  guard let clients = profile.flatMap({ Unmanaged<TLSServerProfile>.fromOpaque($0).takeUnretainedValue().clients }),
    clients.store.verify(store)
  else { return 0 }
  guard let error = clients.error(for: Certificate.all(retaining: X509_STORE_CTX_get0_chain(store))) else { return 1 }
  X509_STORE_CTX_set_error(store, error)
  return 0
}

/// The callback for each certificate of a client's chain. It is passed the result of OpenSSL's own check.
private let verifyClient: SSL_verify_cb = { isValid, store in
  guard isValid == 1 else {
    guard isDueForRenewal(store) else { return 0 }
    X509_STORE_CTX_set_error(store, X509_V_OK)
    return 1
  }
  guard X509_STORE_CTX_get_error_depth(store) == 0, let leaf = X509_STORE_CTX_get_current_cert(store) else { return 1 }
  // OpenSSL takes a certificate without any purpose as good for all, which would let a server's log in.
  let certificate = Certificate(retaining: leaf)
  guard certificate.hasClientAuthUsage, certificate.userName != nil else {
    X509_STORE_CTX_set_error(store, X509_V_ERR_INVALID_PURPOSE)
    return 0
  }
  return 1
}

/// Whether the only fault is that a device's certificate has expired, or is not valid yet because a clock is or was
/// wrong. Such a device gets through the handshake, so that it can ask for a new one.
private func isDueForRenewal(_ store: OpaquePointer?) -> Bool {
  let isOutOfDate = [X509_V_ERR_CERT_HAS_EXPIRED, X509_V_ERR_CERT_NOT_YET_VALID].contains(
    X509_STORE_CTX_get_error(store))
  guard isOutOfDate, X509_STORE_CTX_get_error_depth(store) == 0 else { return false }
  let keys = Certificate.all(retaining: X509_STORE_CTX_get0_chain(store)).dropFirst().compactMap(\.publicKeyDigest)
  let ssl = OpaquePointer(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()))
  return TLSEngine.serverProfile(of: ssl)?.clients?.deviceAuthorityKeys.isDisjoint(with: keys) == false
}
