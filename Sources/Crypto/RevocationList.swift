import COpenSSL

/// A certificate revocation list.
package final class RevocationList: @unchecked Sendable {
  /// An `X509_CRL`, valid while this object lives.
  package let pointer: OpaquePointer

  private init(owning pointer: OpaquePointer) {
    self.pointer = pointer
  }

  deinit { X509_CRL_free(pointer) }

  /// At least one, in the order written. Blocks of other kinds are passed over.
  package static func all(inPEM text: [UInt8]) throws(CryptoError) -> [RevocationList] {
    try PEM.objects(in: text, called: "revocation list") {
      PEM_read_bio_X509_CRL($0, nil, PEM.declinePassphrase, nil).map(RevocationList.init(owning:))
    }
  }

  /// When the next list is due, in seconds since 1970, if this one says.
  package var expiry: Int? { unixTime(of: X509_CRL_get0_nextUpdate(pointer)) }
}
