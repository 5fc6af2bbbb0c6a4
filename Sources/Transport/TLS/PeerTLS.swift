import COpenSSL
package import SallyportCrypto
import SallyportWire

/// TLS 1.3 between two equals, of which each proves that it holds the key of a certificate. Its calls block, and one
/// thread at a time may use it.
///
/// The handshake takes any certificate. The caller must judge the one that it returns before it sends or believes anything.
package final class PeerTLS {
  /// The connection that carries the records.
  package protocol Carrier {
    func send(_ bytes: UnsafeRawBufferPointer) throws
    /// Waits for at least one byte, and returns the number received.
    func receive(into space: UnsafeMutableRawBufferPointer) throws -> Int
  }

  /// The most bytes of records that are moved in one system call.
  private static let bufferSize = 128 << 10

  private let ssl: OpaquePointer
  /// The end of a BIO pair whose other end is OpenSSL's. Records are sent from its memory, and received into it.
  private var network: OpaquePointer?

  package init(presenting credential: CertifiedKey, isServer: Bool) throws(CryptoError) {
    let context = try TLSContext(method: TLS_method(), versions: .tls13 ... .tls13, ciphers: "DEFAULT")
    try context.present(credential)
    SSL_CTX_set_verify(context.pointer, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nil)
    SSL_CTX_set_cert_verify_callback(context.pointer, { _, _ in 1 }, nil)
    SSL_CTX_set_num_tickets(context.pointer, 0)
    guard let ssl = SSL_new(context.pointer) else { throw CryptoError("cannot set up TLS") }
    self.ssl = ssl
    withExtendedLifetime(context) {}
    var inner: OpaquePointer?
    guard BIO_new_bio_pair(&inner, Self.bufferSize, &network, Self.bufferSize) == 1 else {
      throw CryptoError("cannot set up TLS")
    }
    SSL_set_bio(ssl, inner, inner)
    if isServer { SSL_set_accept_state(ssl) } else { SSL_set_connect_state(ssl) }
  }

  deinit {
    SSL_free(ssl)
    BIO_free(network)
  }

  /// Does the handshake, and returns the peer's certificate.
  package func handshake(over carrier: some Carrier) throws -> Certificate {
    try complete(over: carrier) { SSL_do_handshake(ssl) }
    try flush(to: carrier)
    guard let certificate = SSL_get0_peer_certificate(ssl) else { throw CryptoError("the peer has no certificate") }
    return Certificate(retaining: certificate)
  }

  package func write(_ bytes: UnsafeRawBufferPointer, over carrier: some Carrier) throws {
    var count = 0
    try complete(over: carrier) { SSL_write_ex(ssl, bytes.baseAddress, bytes.count, &count) }
    try flush(to: carrier)
  }

  /// Waits for at least one byte, and returns the number read.
  package func read(into space: UnsafeMutableRawBufferPointer, over carrier: some Carrier) throws -> Int {
    var count = 0
    try complete(over: carrier) { SSL_read_ex(ssl, space.baseAddress, space.count, &count) }
    return count
  }

  /// Repeats a call into OpenSSL, and moves records for it, until it succeeds.
  private func complete(over carrier: some Carrier, _ call: () -> Int32) throws {
    // The error queue is the thread's, so what other code has left there would be taken for this call's failure.
    if ERR_peek_error() != 0 { ERR_clear_error() }
    while case let result = call(), result != 1 {
      let need = SSL_get_error(ssl, result)
      guard need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE else { throw CryptoError("TLS has failed") }
      try flush(to: carrier)
      if need == SSL_ERROR_WANT_READ { try fill(from: carrier) }
    }
  }

  private func flush(to carrier: some Carrier) throws {
    var start: UnsafeMutablePointer<CChar>?
    while BIO_ctrl_pending(network) > 0 {
      // The bytes count as taken even if they can't be sent, so that what the peer has sent can still be read.
      let count = BIO_nread(network, &start, Int32(Self.bufferSize))
      guard count > 0 else { return }
      try carrier.send(UnsafeRawBufferPointer(start: start, count: Int(count)))
    }
  }

  private func fill(from carrier: some Carrier) throws {
    var start: UnsafeMutablePointer<CChar>?
    let room = BIO_nwrite0(network, &start)
    guard room > 0 else { throw CryptoError("TLS has failed") }
    let count = try carrier.receive(into: UnsafeMutableRawBufferPointer(start: start, count: Int(room)))
    BIO_nwrite(network, &start, Int32(count))
  }
}
