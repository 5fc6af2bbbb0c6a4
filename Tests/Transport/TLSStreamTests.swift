import COpenSSL
import SallyportCrypto
import SallyportWire
import Testing

@testable import SallyportTransport

/// OpenSSL's own TLS 1.2 server in memory, as the stream under a client's `TLSStream`.
private final class Server: Stream {
  var delegate: (any StreamDelegate)?
  let isWritable = true
  private(set) var received: [UInt8] = []
  private(set) var hasCloseNotify = false
  private(set) var hasInputEnded = false
  private let ssl: OpaquePointer

  init(_ credential: CertifiedKey) throws {
    let context = try TLSContext(method: TLS_server_method(), versions: .tls12 ... .tls12, ciphers: "DEFAULT")
    try context.present(credential)
    ssl = try #require(SSL_new(context.pointer))
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()))
    SSL_set_accept_state(ssl)
  }

  deinit { SSL_free(ssl) }

  func send(_ bytes: Bytes) {
    guard !hasInputEnded else { return }
    _ = bytes.withUnsafeBytes { BIO_write(SSL_get_rbio(ssl), $0.baseAddress, Int32($0.count)) }
  }

  func finish(trailers: Fields?) { hasInputEnded = true }
  func pauseReading() {}
  func resumeReading() {}
  func close() { delegate = nil }

  func records(of text: String) -> [UInt8] {
    SSL_write(ssl, text, Int32(text.utf8.count))
    return takeOutput()
  }

  func askToRenegotiate() {
    SSL_renegotiate(ssl)
    SSL_do_handshake(ssl)
    deliver(takeOutput())
  }

  func deliver(_ records: some Sequence<UInt8>) {
    let records = Array(records)
    delegate?.streamReceived(records.span)
  }

  /// Reads and replies until neither side has more to send.
  func exchangeRecords() {
    var space = [UInt8](repeating: 0, count: 1 << 14)
    while true {
      while case let count = SSL_read(ssl, &space, 1 << 14), count > 0 { received += space.prefix(Int(count)) }
      hasCloseNotify = SSL_get_shutdown(ssl) & SSL_RECEIVED_SHUTDOWN != 0
      let answer = takeOutput()
      guard !answer.isEmpty else { return }
      deliver(answer)
    }
  }

  private func takeOutput() -> [UInt8] {
    let count = BIO_ctrl_pending(SSL_get_wbio(ssl))
    var records = [UInt8](repeating: 0, count: count)
    BIO_read(SSL_get_wbio(ssl), &records, Int32(count))
    return records
  }
}

/// A `TLSStream` that is connected to a `Server`, with what it has received.
private final class Client: StreamDelegate {
  let server: Server
  let stream: TLSStream
  private(set) weak var profile: TLSClientProfile?
  private(set) var received: [UInt8] = []
  private(set) var failure: StreamFailure?

  /// Connects with a pinned key, and keeps no reference of its own to the profile.
  init() throws {
    let host = try #require(Host("wiki.test"))
    let credential = try CertificateTemplate(.server([host]), commonName: "wiki", days: 1).issue()
    let pinned = try TLSClientProfile(onlyKey: try #require(credential.leaf.publicKeyDigest))
    server = try Server(credential)
    stream = TLSStream(over: server, on: try EventLoop())
    profile = pinned
    stream.delegate = self
    stream.connect(to: host, with: pinned, offer: .current, protocols: [.http1]) {
      if case .failure(let failure) = $0 { Issue.record(failure) }
    }
    server.exchangeRecords()
  }

  func send(_ bytes: [UInt8]) {
    stream.send(bytes.span)
    stream.flush()
  }

  func streamReceived(_ bytes: Bytes) { received += Array(bytes) }
  func streamEnded(trailers: Fields?) {}
  func streamBecameWritable() {}
  func streamFailed(_ failure: StreamFailure) { self.failure = failure }
}

@Suite struct TLSStreamTests {
  @Test func anErrorThatOtherCodeLeftOnTheThreadEndsNoConnection() throws {
    let client = try Client()
    defer { client.stream.close() }
    let records = client.server.records(of: "hello")
    #expect(EVP_MD_fetch(nil, "no such digest", nil) == nil)
    try #require(ERR_peek_error() != 0)
    client.server.deliver(records.prefix(7))
    client.server.deliver(records.dropFirst(7))
    #expect(client.failure == nil)
    #expect(client.received == Array("hello".utf8))
  }

  @Test func theProfileThatARenegotiationReadsLivesAsLongAsTheConnection() throws {
    let client = try Client()
    try #require(client.profile != nil)
    client.server.askToRenegotiate()
    client.server.exchangeRecords()
    client.send([1])
    client.server.exchangeRecords()
    #expect(client.server.received == [1])
    client.stream.close()
    #expect(client.profile == nil)
  }

  @Test(arguments: [5, 40_000]) func whatIsSentDuringARenegotiationArrivesBeforeTheEnd(firstCount: Int) throws {
    let client = try Client()
    defer { client.stream.close() }
    let bytes = (0..<60_000).map { UInt8($0 % 251) }
    client.server.askToRenegotiate()
    client.send(Array(bytes.prefix(firstCount)))
    try #require(!client.stream.isWritable)
    client.send(Array(bytes.dropFirst(firstCount)))
    client.stream.finish(trailers: nil)
    client.server.exchangeRecords()
    let isWhole = client.server.received == bytes
    #expect(isWhole)
    #expect(client.server.hasCloseNotify && client.server.hasInputEnded)
  }
}
