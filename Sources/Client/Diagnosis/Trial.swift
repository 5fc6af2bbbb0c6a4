import FoundationEssentials
import SallyportWire

/// What comes of sending a server one hello.
enum Trial {
  /// With the gateway's outcome, if that has kept the server's answer back.
  case agreed(TLSVersion, blockedAs: String?)
  /// The server answered in TLS, and said no.
  case refused
  case closed, silence
  /// With how it begins.
  case otherProtocol(String)
  /// The gateway ended the tunnel for a reason other than version or cipher.
  case objection(String)

  /// Closes the conduit.
  @Network init(of hello: TrialHello, on conduit: Conduit, patience: Interval) async {
    let countdown = Countdown()
    countdown.start(patience, then: conduit.close)
    defer {
      countdown.cancel()
      conduit.finish()
      conduit.close()
    }
    conduit.send(Data(hello.record))
    var reader = HelloReader(from: .server)
    var start = [UInt8]?.none
    var trial: Trial?
    do {
      while trial == nil, let bytes = try await conduit.read().map(Array.init) {
        var offset = 0
        start = start ?? bytes
        trial = try reader.read(bytes.span, at: &offset).map { Trial($0, start: start ?? []) }
      }
    } catch {
      trial = error is MalformedHello ? .refused : conduit.failure?.code == .cancelled ? .silence : .closed
    }
    // An alert may be the gateway's, and then its trailers say so.
    if case .refused = trial { while (try? await conduit.read()) != nil {} }
    self = conduit.trailers.flatMap { Trial(trailers: HeaderFields($0)) } ?? trial ?? .closed
  }

  private init(_ finding: HelloReader.Finding, start: [UInt8]) {
    switch finding {
    case .serverHello(let hello): self = hello.version.map { .agreed($0, blockedAs: nil) } ?? .refused
    case .fatalAlert: self = .refused
    case .clientHello, .otherProtocol:
      self = .otherProtocol(String(decoding: start.prefix(60).prefix { $0.isVisible || $0 == .space }, as: UTF8.self))
    }
  }

  private init?(trailers: HeaderFields) {
    guard let outcome = trailers["Sallyport-Objection"] else { return nil }
    let version = TLSVersion.allCases.first { $0.description == trailers["Sallyport-TLS-Version"] }
    let isOfHello = ["tls_protocol_blocked", "tls_cipher_blocked"].contains(outcome)
    self = version.flatMap { isOfHello ? .agreed($0, blockedAs: outcome) : nil } ?? .objection(outcome)
  }
}
