import SallyportMetrics
import SallyportWire

@testable import SallyportTransport

/// What a client shows to the gateway.
enum ClientLogin {
  /// The name of a certificate of `TestPKI`: `alice` or the device `laptop`.
  case certificate(String)
  /// The name of a user with a token, such as `bob`.
  case token(String)
  case none
}

/// One HTTP connection to the gateway. Over HTTP/1.1 it carries one exchange at a time.
final class SimulatedClient {
  let httpProtocol: HTTPProtocol
  /// The TCP connection, once it is made.
  private(set) var socket: Socket?
  private unowned let simulation: Simulation
  private let login: ClientLogin
  private var connection: ServerConnection?
  private var tls: TLSStream?

  /// Connects, and calls `onReady` when requests can be sent, or when connecting has failed.
  init(
    _ httpProtocol: HTTPProtocol, as login: ClientLogin, in simulation: Simulation, onReady: @escaping () -> Void = {}
  ) {
    self.httpProtocol = httpProtocol
    self.login = login
    self.simulation = simulation
    simulation.connectTLS(speaking: httpProtocol, as: login) { [self] established in
      guard let (socket, tls) = established else { return onReady() }
      self.socket = socket
      self.tls = tls
      var details = ConnectionDetails(local: socket.localAddress, remote: socket.remoteAddress)
      details.networkProtocolName = httpProtocol
      let limits = OutgoingLimits(headSize: 64 << 10, idleTimeout: .seconds(86400), idleConnections: 1)
      let gateway = Endpoint(.name("gateway.test"), port: SimulatedGateway.listenAddress.port)
      connection = ServerConnection(
        over: EstablishedConnection(stream: tls, details: details), toGateway: gateway, limits: limits,
        on: simulation.loop
      ) { _ in simulation.after(.seconds(0), onReady) }
    }
  }

  var isOpen: Bool { connection?.isClosed == false }
  /// Its end of the TCP connection.
  var wire: SimulatedSocket? { simulation.peerSocket(at: socket?.localAddress) }
  /// Whether it can start another request now.
  var hasRoom: Bool { isOpen && connection?.hasRoom == true }

  /// Whether nothing waits for room in the socket.
  var hasWrittenEverything: Bool { socket?.isWritable == true }

  /// Sends a whole request.
  @discardableResult func request(
    _ method: String = "GET", _ url: String = "http://app.corp.test/", headers: [String: String] = [:],
    body: [UInt8]? = nil
  ) -> ClientExchange {
    simulation.act {
      let exchange = begin(method, url, headers: headers, hasBody: body != nil, length: body?.count)
      exchange.sendInPieces(body ?? []) { exchange.finish() }
      return exchange
    }
  }

  @discardableResult func get(_ url: String = "http://app.corp.test/") -> ClientExchange {
    request("GET", url)
  }

  @discardableResult func tunnel(to authority: String = "app.corp.test:22", headers: [String: String] = [:])
    -> ClientExchange
  {
    begin("CONNECT", authority, headers: headers, hasBody: false)
  }

  /// Asks for a UDP flow. `target` is `host/port`.
  @discardableResult func flow(to target: String = "app.corp.test/53") -> ClientExchange {
    begin("GET", "https://gateway.test:8443/.well-known/masque/udp/\(target)/", hasBody: false, upgrade: "connect-udp")
  }

  /// Sends a request's head. The caller sends the body, and finishes it.
  func begin(
    _ method: String, _ target: String = "http://app.corp.test/", headers: [String: String] = [:], hasBody: Bool = true,
    length: Int? = nil, upgrade: String? = nil
  ) -> ClientExchange {
    var head = RequestHead(method, target, headers: headers)
    head.hasBody = hasBody
    head.contentLength = length
    head.upgrade = upgrade
    if case .token(let user) = login { head.fields.append("Proxy-Authorization", "Bearer \(user)-token") }
    return simulation.act {
      guard hasRoom, let stream = connection?.openStream() else { return ClientExchange(unsentIn: simulation) }
      let exchange = ClientExchange(stream, switchesProtocols: head.kind.switchesProtocols, in: simulation)
      stream.request(head)
      return exchange
    }
  }

  /// Sends a PRIORITY_UPDATE frame for an exchange over HTTP/2.
  func updatePriority(of exchange: ClientExchange, to value: String) {
    guard let id = (exchange.stream as? HTTP2Stream)?.id else {
      preconditionFailure("the exchange has no HTTP/2 stream")
    }
    let payload = withUnsafeBytes(of: id.bigEndian, Array.init) + value.utf8
    let length = withUnsafeBytes(of: UInt32(payload.count).bigEndian, Array.init).dropFirst()
    let frame: [UInt8] = length + [PriorityUpdate.frameType, 0, 0, 0, 0, 0] + payload
    simulation.act { tls?.send(frame.span) }
  }

  /// Closes the socket with a FIN, as the kernel does for a program that exits.
  func exit() {
    simulation.act { socket?.release(resetting: false) }
  }

  func reset() {
    simulation.act { socket?.abort() }
  }
}

/// A client's end of one request or tunnel.
final class ClientExchange: PeerStream, ResponseDelegate {
  private(set) var head: ResponseHead?
  private(set) var interimStatuses: [Int] = []
  private(set) var pushes: [(path: String, exchange: ClientExchange)] = []
  private let switchesProtocols: Bool
  private var hasFinished = false

  init(_ stream: any OutgoingStream, switchesProtocols: Bool, in simulation: Simulation) {
    self.switchesProtocols = switchesProtocols
    super.init(stream, in: simulation)
    stream.responseDelegate = self
  }

  /// An exchange that has failed because its connection could not take it.
  fileprivate init(unsentIn simulation: Simulation) {
    switchesProtocols = false
    super.init(nil, in: simulation)
    streamFailed(.unprocessed)
  }

  var status: Int? { head?.status }
  /// The outcome that the gateway names in a refusal.
  var refusal: String? { head?.fields.value("proxy-status")?.split(separator: "\"").last.map(String.init) }

  func responseBegan() {}

  func received(_ head: consuming ResponseHead) {
    if head.isInterim { interimStatuses.append(head.status) } else { self.head = head }
    onEvent?()
  }

  func received(promise: consuming RequestHead, on stream: any OutgoingStream) {
    pushes.append((String(promise.path), ClientExchange(stream, switchesProtocols: false, in: simulation)))
  }

  override func finish(trailers: Fields? = nil) {
    hasFinished = true
    simulation.act {
      super.finish(trailers: trailers)
      if hasEnded { close() }
    }
  }

  /// An exchange that is over frees its connection for the next. The other direction of a tunnel stays open.
  override func streamEnded(trailers: Fields?) {
    super.streamEnded(trailers: trailers)
    if hasFinished || (status ?? 0) >= 300 { close() }
  }
}

extension RequestHead {
  /// Makes a head from a method and a URL, or from CONNECT and an authority.
  init(_ method: String, _ target: String, headers: [String: String] = [:]) {
    self.init()
    self.method = Method(method.utf8Span.span)
    let parts = target.split(separator: "/", maxSplits: 3, omittingEmptySubsequences: false).map(String.init)
    if parts.count > 3 {
      scheme = parts[0] == "https:" ? .https : .http
      let path = "/" + parts[3]
      pathRange = fields.store(path.utf8Span.span)
    }
    let authority = parts.count > 3 ? parts[2] : target
    authorityRange = fields.store(authority.utf8Span.span)
    for (name, value) in headers.sorted(by: <) { fields.append(name: name.utf8Span.span, value: value.utf8Span.span) }
  }
}

extension Simulation {
  func client(_ httpProtocol: HTTPProtocol = .h2, as login: ClientLogin = .certificate("alice")) -> SimulatedClient {
    SimulatedClient(httpProtocol, as: login, in: self)
  }

  /// Opens a TCP connection to the gateway, on which the test speaks for itself.
  func rawTCPClient() -> PeerStream {
    let peer = PeerStream(nil, in: self)
    act { connect(to: SimulatedGateway.listenAddress) { $0.map(peer.attach) } }
    return peer
  }

  /// Opens a TLS connection to the gateway, on which the test speaks for itself.
  func rawClient(_ httpProtocol: HTTPProtocol, as login: ClientLogin = .certificate("alice")) -> PeerStream {
    let peer = PeerStream(nil, in: self)
    connectTLS(speaking: httpProtocol, as: login) { $0.map { peer.attach($0.tls) } }
    return peer
  }

  /// Starts a TLS handshake with a server that only listens, so that a test has a real ClientHello to replay.
  func sendClientHello(to address: SocketAddress) {
    connectTLS(to: address, speaking: .http1, as: .none) { _ in }
  }

  fileprivate func connectTLS(
    to address: SocketAddress = SimulatedGateway.listenAddress, speaking httpProtocol: HTTPProtocol,
    as login: ClientLogin,
    completion: @escaping ((socket: Socket, tls: TLSStream)?) -> Void
  ) {
    let certificate: String? = if case .certificate(let name) = login { name } else { nil }
    let profile = TestPKI.shared.client(showing: certificate)
    act {
      connect(to: address) { [loop] socket in
        guard let socket else { return completion(nil) }
        let tls = TLSStream(over: socket, on: loop)
        tls.connect(to: .name("gateway.test"), with: profile, offer: .current, protocols: [httpProtocol]) { result in
          if case .failure = result { tls.close() }
          completion((try? result.get()).map { _ in (socket, tls) })
        }
      }
    }
  }
}
