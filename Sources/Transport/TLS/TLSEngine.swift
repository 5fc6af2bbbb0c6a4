import COpenSSL
import SallyportCrypto
import SallyportWire

/// One `SSL` object. It reads records straight from the bytes that it is lent, and writes them straight to a stream.
final class TLSEngine {
  /// The result of one call into OpenSSL.
  enum Progress {
    case done, needsInput, closedByPeer
    case failed(HandshakeFailure)
  }

  static let recordSize = 16 << 10
  private static let unreadReplyLimit = 64 << 10

  /// The listener's profile, if this is the server's side. The context's callbacks read it.
  private(set) var serverProfile: TLSServerProfile?

  private let ssl: OpaquePointer
  private let output: any Stream
  /// The client's profile, kept alive for the callbacks that read it whenever a server renegotiates. `ssl` keeps only
  /// its context alive.
  private var profile: TLSClientProfile?
  /// Whether there has been a fatal error, after which OpenSSL allows no reading, writing or shutdown.
  private var hasFailed = false
  /// The records that OpenSSL may read. They are valid only inside `withInput`.
  private var input: UnsafeRawBufferPointer = .init(start: nil, count: 0)
  private var writtenCount = 0
  /// The bytes of automatic replies that were written while the peer was not reading. OpenSSL answers some records by
  /// itself, such as each attempt to renegotiate, and knows nothing of back-pressure.
  private var unreadReplyCount = 0

  private init?(_ context: TLSContext, output: any Stream) {
    guard let ssl = SSL_new(context.pointer) else { return nil }
    self.ssl = ssl
    self.output = output
    guard let bio = BIO_new(Self.bioMethod) else { return nil }
    BIO_set_data(bio, Unmanaged.passUnretained(self).toOpaque())
    BIO_set_init(bio, 1)
    SSL_set_bio(ssl, bio, bio)
  }

  convenience init?(accepting profile: TLSServerProfile, output: any Stream) {
    self.init(profile.context, output: output)
    serverProfile = profile
    SSL_set_accept_state(ssl)
  }

  convenience init?(
    connectingTo host: Host, with profile: TLSClientProfile, offer: TLSClientProfile.VersionOffer,
    protocols: [HTTPProtocol],
    output: any Stream
  ) {
    self.init(profile.context(for: offer), output: output)
    self.profile = profile
    SSL_set_connect_state(ssl)
    let names = protocols.flatMap { [UInt8($0.rawValue.utf8.count)] + $0.rawValue.utf8 }
    guard SSL_set_alpn_protos(ssl, names, UInt32(names.count)) == 0 else { return nil }
    // A TLS 1.3 server may ask for a certificate once it has seen the request, which HTTP/2 forbids (RFC 9113 §9.2.3).
    if profile.hasCertificate, protocols != [.h2] { SSL_set_post_handshake_auth(ssl, 1) }
    let checks = SSL_get0_param(ssl)
    switch host {
    case .name(let name):
      X509_VERIFY_PARAM_set_hostflags(checks, UInt32(X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS))
      guard X509_VERIFY_PARAM_set1_host(checks, name, 0) == 1, shim_SSL_set_tlsext_host_name(ssl, name) == 1 else {
        return nil
      }
      // OpenSSL matches no wildcard against a name with an underscore, though browsers do. So the certificate may also
      // have the very wildcard that would cover the name.
      let parent = name.drop { $0 != "." }
      if name.contains("_"), parent.dropFirst().contains(".") {
        guard X509_VERIFY_PARAM_add1_host(checks, "*\(parent)", 0) == 1 else { return nil }
      }
    case .address(let address):
      guard X509_VERIFY_PARAM_set1_ip_asc(checks, address.description) == 1 else { return nil }
    }
  }

  deinit {
    SSL_free(ssl)
  }

  var session: TLSSession {
    var name: UnsafePointer<UInt8>? = nil
    var length: UInt32 = 0
    SSL_get0_alpn_selected(ssl, &name, &length)
    let serverChain = SSL_is_server(ssl) == 1 ? [] : Certificate.all(retaining: SSL_get0_verified_chain(ssl))
    return TLSSession(
      version: TLSVersion(rawValue: UInt16(truncatingIfNeeded: SSL_version(ssl))),
      cipherSuite: CipherSuite(number: SSL_CIPHER_get_protocol_id(SSL_get_current_cipher(ssl))),
      isHTTP2: UnsafeBufferPointer(start: name, count: Int(length)).elementsEqual("h2".utf8),
      serverName: SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name).flatMap { Host(String(cString: $0)) },
      client: SSL_is_server(ssl) == 1 ? SessionTicket.peer(of: ssl) : nil,
      isResumed: SSL_session_reused(ssl) == 1,
      serverKeys: serverChain.compactMap(\.publicKeyDigest), channelBinding: serverChain.first?.channelBinding)
  }

  /// Makes a later request for our certificate an error, for a connection on which HTTP/2 was agreed.
  func refuseLateCertificateRequests() {
    guard SSL_is_server(ssl) == 0, SSL_version(ssl) == TLS1_3_VERSION else { return }
    SSL_set_cert_cb(ssl, { _, _ in 0 }, nil)
  }

  /// Frees the client's certificates. Decoded, they take several KiB each, and nothing reads them after `session`.
  func forgetClientCertificates() {
    guard SSL_is_server(ssl) == 1 else { return }
    for chain in [SSL_get0_verified_chain(ssl), SSL_get_peer_cert_chain(ssl)] {
      while let certificate = shim_sk_X509_shift(chain) { X509_free(certificate) }
    }
  }

  /// Lends `records` to the calls in `body`. OpenSSL keeps an incomplete record itself.
  func withInput(_ records: Bytes, _ body: () -> Void) {
    records.withUnsafeBytes { records in
      input = records
      body()
      input = .init(start: nil, count: 0)
    }
  }

  func continueHandshake() -> Progress {
    // A handshake may leave errors behind that it has handled.
    defer { ERR_clear_error() }
    return progress { SSL_do_handshake(ssl) }
  }

  /// Decrypts all of the lent input.
  func decrypt(into plaintext: inout ByteQueue) -> Progress {
    let writtenBefore = writtenCount
    var result = Progress.done
    plaintext.append(upTo: input.count + Self.recordSize) { space in
      var filled = 0
      while !input.isEmpty, case .done = result {
        var count = 0
        result = progress { SSL_read_ex(ssl, space.baseAddress?.advanced(by: filled), space.count - filled, &count) }
        filled += count
      }
      return filled
    }
    guard writtenCount > writtenBefore else { return result }
    unreadReplyCount = output.isWritable ? 0 : unreadReplyCount + writtenCount - writtenBefore
    return unreadReplyCount <= Self.unreadReplyLimit
      ? result : .failed(HandshakeFailure(.other, "the peer asks for answers that it does not read"))
  }

  /// Encrypts all of `plaintext`. After `needsInput`, the next call must pass exactly the same bytes.
  func encrypt(_ plaintext: Bytes) -> Progress {
    var count = 0
    return plaintext.withUnsafeBytes { bytes in progress { SSL_write_ex(ssl, bytes.baseAddress, bytes.count, &count) } }
  }

  func sendCloseNotify() {
    if !hasFailed, SSL_shutdown(ssl) < 0 { ERR_clear_error() }
  }

  @inline(__always) private func progress(of call: () -> Int32) -> Progress {
    guard !hasFailed else { return .failed(HandshakeFailure(.other, "TLS has failed")) }
    // The error queue is the thread's, so what any other code has left there would be taken for this call's failure.
    // Looking is cheaper than clearing.
    if ERR_peek_error() != 0 { ERR_clear_error() }
    let result = call()
    guard result != 1 else { return .done }
    switch SSL_get_error(ssl, result) {
    case SSL_ERROR_WANT_READ: return .needsInput
    case SSL_ERROR_ZERO_RETURN: return .closedByPeer
    default:
      hasFailed = true
      return .failed(HandshakeFailure(of: ssl))
    }
  }

  /// Runs `body` with the BIO's engine. A BIO is used only inside a call that its engine makes, so the engine is alive
  /// without another reference.
  @inline(__always) static func withOwner<Result>(of bio: OpaquePointer?, _ body: (TLSEngine) -> Result)
    -> Result
  {
    Unmanaged.fromOpaque(BIO_get_data(bio))._withUnsafeGuaranteedRef(body)
  }

  /// Returns a connection's profile, for the callbacks of a listener's context.
  static func serverProfile(of ssl: OpaquePointer?) -> TLSServerProfile? {
    withOwner(of: SSL_get_rbio(ssl)) { $0.serverProfile }
  }

  private func takeInput(upTo length: Int) -> UnsafeRawBufferPointer {
    let piece = UnsafeRawBufferPointer(rebasing: input.prefix(length))
    input = UnsafeRawBufferPointer(rebasing: input.dropFirst(piece.count))
    return piece
  }

  private nonisolated(unsafe) static let bioMethod: OpaquePointer? = {
    let method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream")
    BIO_meth_set_ctrl(method) { _, command, _, _ in command == BIO_CTRL_FLUSH ? 1 : 0 }
    BIO_meth_set_write_ex(method) { bio, records, length, written in
      TLSEngine.withOwner(of: bio) {
        $0.writtenCount += length
        $0.output.send(Bytes(_unsafeBytes: UnsafeRawBufferPointer(start: records, count: length)))
      }
      written?.pointee = length
      return 1
    }
    BIO_meth_set_read_ex(method) { bio, space, length, read in
      let piece = TLSEngine.withOwner(of: bio) { $0.takeInput(upTo: length) }
      UnsafeMutableRawBufferPointer(start: space, count: length).copyMemory(from: piece)
      read?.pointee = piece.count
      if piece.isEmpty { shim_BIO_set_retry_read(bio) } else { shim_BIO_clear_retry_flags(bio) }
      return piece.isEmpty ? 0 : 1
    }
    return method
  }()
}
