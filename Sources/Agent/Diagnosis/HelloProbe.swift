import FoundationEssentials
import SallyportClient
import SallyportDeviceProtocol
import SallyportWire

/// The result of sending a server one TLS hello.
enum HelloProbe {
  /// The server chose this version. `blockedAs` is the gateway's outcome, if it withheld the server's answer.
  case agreed(TLSVersion, blockedAs: String?)
  /// The server answered in TLS, and refused.
  case refused
  case closed, timedOut
  /// The server answered in another protocol, whose first characters are given.
  case otherProtocol(String)
  /// The gateway ended the tunnel for a reason other than version or cipher.
  case endedByGateway(String)

  /// Sends the hello, reads the answer and closes the stream.
  @NetworkActor init(of hello: ProbeHello, on byteStream: AsyncByteStream, timeout: Interval) async {
    let timer = LoopTimer()
    timer.start(after: timeout, action: byteStream.close)
    defer {
      timer.cancel()
      byteStream.finish()
      byteStream.close()
    }
    byteStream.send(Data(hello.record))
    var reader = HelloReader(from: .server)
    var start: [UInt8]?
    var probe: HelloProbe?
    do {
      while probe == nil, let bytes = try await byteStream.read().map(Array.init) {
        var offset = 0
        start = start ?? bytes
        probe = try reader.read(bytes.span, at: &offset).map { HelloProbe($0, start: start ?? []) }
      }
    } catch {
      probe = error is MalformedHello ? .refused : byteStream.failure?.code == .cancelled ? .timedOut : .closed
    }
    // An alert may be the gateway's, and then its trailers say so.
    if case .refused = probe { while (try? await byteStream.read()) != nil {} }
    self = byteStream.trailers.flatMap { HelloProbe(trailers: HeaderFields($0)) } ?? probe ?? .closed
  }

  private init(_ result: HelloReader.Event, start: [UInt8]) {
    switch result {
    case .serverHello(let hello): self = hello.version.map { .agreed($0, blockedAs: nil) } ?? .refused
    case .fatalAlert: self = .refused
    case .clientHello, .otherProtocol:
      self = .otherProtocol(String(decoding: start.prefix(60).prefix { $0.isVisible || $0 == .space }, as: UTF8.self))
    }
  }

  private init?(trailers: HeaderFields) {
    guard let outcome = trailers[.objection] else { return nil }
    let version = TLSVersion.allCases.first { $0.description == trailers[.tlsVersion] }
    let isBlockedHello = ["tls_protocol_blocked", "tls_cipher_blocked"].contains(outcome)
    self = version.flatMap { isBlockedHello ? .agreed($0, blockedAs: outcome) : nil } ?? .endedByGateway(outcome)
  }
}
