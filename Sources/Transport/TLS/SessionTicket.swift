import COpenSSL
import SallyportCrypto
import SallyportWire

/// The callbacks that put a `VerifiedPeer` into session tickets in place of the client's certificate.
///
/// OpenSSL 3.0 would decode the certificate again for every ticket that it writes or reads, which costs more than all
/// the rest of a resumed handshake.
enum SessionTicket {
  /// The tag of `peer` in OpenSSL's encoding of a session.
  private static let peerTag: Int32 = 3

  /// The callback that fills in a new ticket. A resumed session has its peer already, and passes it on to the next
  /// ticket with the time that is left.
  static let prepare: SSL_CTX_generate_session_ticket_fn = { ssl, _ in
    guard let ssl, let session = SSL_get_session(ssl) else { return 1 }
    guard SSL_SESSION_get0_peer(session) != nil else {
      if let peer = peer(in: session) {
        SSL_SESSION_set_timeout(session, max(1, resumptionDeadline(of: peer, on: ssl) - Instant.unixTime))
      }
      return 1
    }
    guard let encoded = peer(of: ssl)?.encoded, SSL_SESSION_set1_ticket_appdata(session, encoded, encoded.count) == 1
    else { return 0 }
    return removeCertificate(from: session) ? 1 : 0
  }

  /// The callback that decides whether a ticket is used. One whose certificate would not pass now is ignored, so that
  /// the client shows its current one. The last argument is the time, since 1970, at which the first revocation list
  /// expires.
  static let validate: SSL_CTX_decrypt_session_ticket_fn = { ssl, session, _, _, status, revocationListExpiry in
    guard status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW else {
      return SSL_TICKET_RETURN_IGNORE_RENEW
    }
    if let peer = peer(in: session) {
      let now = Instant.unixTime
      let deadline = min(resumptionDeadline(of: peer, on: ssl), Int(bitPattern: revocationListExpiry))
      // A handshake that lies in the future was checked by a clock that has been set back since.
      guard peer.verifiedAt <= now, now < deadline else { return SSL_TICKET_RETURN_IGNORE_RENEW }
    }
    return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW
  }

  /// Returns the client that was verified in this handshake, or in the one that it resumes.
  static func peer(of ssl: OpaquePointer) -> VerifiedPeer? {
    peer(in: SSL_get_session(ssl)) ?? VerifiedPeer(chain: Certificate.all(retaining: SSL_get0_verified_chain(ssl)))
  }

  /// Returns when the peer must prove its key again, in seconds since 1970.
  private static func resumptionDeadline(of peer: VerifiedPeer, on ssl: OpaquePointer?) -> Int {
    min(peer.expiry, peer.verifiedAt + (TLSEngine.serverProfile(of: ssl)?.resumptionSeconds ?? 0))
  }

  private static func peer(in session: OpaquePointer?) -> VerifiedPeer? {
    var data: UnsafeMutableRawPointer? = nil
    var length = 0
    SSL_SESSION_get0_ticket_appdata(session, &data, &length)
    guard length > 0 else { return nil }
    return VerifiedPeer(encoded: Bytes(_unsafeBytes: UnsafeRawBufferPointer(start: data, count: length)))
  }

  /// Removes the peer's certificate from a session. OpenSSL has no function for that, so the session is encoded, and
  /// decoded into itself without that one member.
  private static func removeCertificate(from session: OpaquePointer) -> Bool {
    var encoded: UnsafeMutablePointer<UInt8>?
    let length = Int(i2d_SSL_SESSION(session, &encoded))
    guard length > 0, let encoded else { return false }
    defer { CRYPTO_clear_free(encoded, length, nil, 0) }

    var cursor: UnsafePointer<UInt8>? = .init(encoded)
    var contentLength = 0
    var tag: Int32 = 0
    var tagClass: Int32 = 0
    func enterElement() -> Bool {
      ASN1_get_object(&cursor, &contentLength, &tag, &tagClass, length - offset) & 0x80 == 0
    }
    var offset: Int { cursor.map { $0 - UnsafePointer(encoded) } ?? length }

    guard enterElement() else { return false }
    var kept: [UInt8] = [0x30, 0x80]  // A sequence of indefinite length, which two zeros end.
    kept.reserveCapacity(length + 4)
    defer { OPENSSL_cleanse(&kept, kept.count) }
    while case let start = offset, start < length {
      guard enterElement() else { return false }
      cursor = cursor?.advanced(by: contentLength)
      guard tagClass != V_ASN1_CONTEXT_SPECIFIC || tag != peerTag else { continue }
      kept += UnsafeBufferPointer(start: encoded + start, count: offset - start)
    }
    kept += [0, 0]
    return kept.withUnsafeBufferPointer { kept in
      var target: OpaquePointer? = session
      var source: UnsafePointer<UInt8>? = kept.baseAddress
      return d2i_SSL_SESSION(&target, &source, kept.count) != nil
    }
  }
}
