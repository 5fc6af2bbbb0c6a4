import CNGHTTP2
import SallyportWire

@testable import SallyportTransport

/// An intranet server. Unless it is given a handler, its requests wait for the test to answer them.
final class SimulatedServer {
  enum Kind: CaseIterable {
    case http1, h2c
    /// TLS, with whichever HTTP the gateway offers first.
    case https
    /// No protocol: the test reads and writes bytes.
    case tcp

    static let http: [Kind] = [.http1, .h2c, .https]

    var port: UInt16 { self == .https ? 443 : 80 }
    /// The URL of app.corp.test on such a server.
    var url: String { self == .https ? "https://app.corp.test/" : "http://app.corp.test/" }
    /// The `servers` key under which the gateway speaks this to app.corp.test.
    var servers: String {
      "servers: [{host: app.corp.test, ports: [22, 80, 443], allow: 'group:staff'\(self == .h2c ? ", protocol: h2c" : "")}]"
    }
  }

  let address: SocketAddress
  private(set) var connections: [AcceptedConnection] = []
  /// The requests so far, in the order of their arrival.
  fileprivate(set) var requests: [ServerExchange] = []
  /// For `tcp`, the stream of each connection.
  private(set) var streams: [PeerStream] = []
  var onRequest: (ServerExchange) -> Void = { _ in }
  var onStream: (PeerStream) -> Void = { _ in }
  /// How many streams an HTTP/2 connection allows at once.
  var streamLimit = 100
  /// How many connections it keeps open. It closes any further one unread, as nginx does.
  var connectionLimit = Int.max
  /// The most connections that have been open at once.
  private(set) var peakConnections = 0

  private unowned let simulation: Simulation
  private let kind: Kind

  fileprivate init(_ kind: Kind, at address: SocketAddress, in simulation: Simulation) {
    self.kind = kind
    self.address = address
    self.simulation = simulation
    start()
  }

  var openConnections: Int { connections.count { !$0.wire.isClosed && !$0.wire.isClosedByPeer } }

  /// Answers each request with 200 and `ok`, once its body has arrived.
  @discardableResult func answerEveryRequest() -> SimulatedServer {
    onRequest = { exchange in
      exchange.onEvent = { if exchange.hasEnded { exchange.respond() } }
    }
    return self
  }

  /// Answers each request with 200 and `ok` when `delay` has passed.
  @discardableResult func answerEveryRequest(after delay: Interval) -> SimulatedServer {
    onRequest = { [unowned simulation] exchange in simulation.after(delay) { exchange.respond() } }
    return self
  }

  func start() {
    simulation.listen(at: address) { [self] socket, wire in
      guard openConnections < connectionLimit else { return socket.close() }
      defer { peakConnections = max(peakConnections, openConnections) }
      let connection = AcceptedConnection(socket, wire: wire, to: self, in: simulation)
      connections.append(connection)
      switch kind {
      case .http1, .h2c: connection.serve(socket, http2: kind == .h2c)
      case .https: connection.acceptTLS()
      case .tcp:
        let stream = PeerStream(socket, in: simulation)
        streams.append(stream)
        onStream(stream)
      }
    }
  }

  /// Refuses new connections. Those that are open stay so.
  func stopListening() {
    simulation.network.endpoints[address] = nil
  }
}

/// A server's end of one connection.
final class AcceptedConnection: RequestHandler {
  /// The TCP connection below the server's socket.
  let wire: SimulatedSocket
  let idleTimeout: Interval = .seconds(86400)
  private let socket: Socket
  private weak var server: SimulatedServer?
  private unowned let simulation: Simulation
  private var http: (any IncomingConnection)?

  fileprivate init(_ socket: Socket, wire: SimulatedSocket, to server: SimulatedServer, in simulation: Simulation) {
    self.socket = socket
    self.wire = wire
    self.server = server
    self.simulation = simulation
  }

  func reset() {
    simulation.act { socket.abort() }
  }

  /// Stops reading, while its kernel goes on acknowledging.
  func hang() {
    simulation.act { socket.pauseReading() }
  }

  /// Sends a FIN, whatever is under way.
  func finishWriting() {
    simulation.act { socket.finish(trailers: nil) }
  }

  /// Closes gracefully: with GOAWAY on HTTP/2, and after the current response on HTTP/1.
  func drain() {
    simulation.act { http?.drain() }
  }

  func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since start: Instant) {
    let exchange = ServerExchange(request, on: stream, connection: self, in: simulation)
    server?.requests.append(exchange)
    server?.onRequest(exchange)
  }

  func handle(_ fault: RequestFault, on stream: any IncomingStream, since start: Instant) {
    preconditionFailure("the gateway sent a server a request that is \(fault)")
  }

  func connectionClosed() {
    http = nil
  }

  fileprivate func serve(_ stream: any Stream, http2: Bool) {
    let limits = IncomingLimits(headSize: 64 << 10, headTimeout: idleTimeout, streams: server?.streamLimit ?? 1)
    http = stream.serve(http2: http2, with: self, limits: limits, on: simulation.loop)
  }

  fileprivate func acceptTLS() {
    let tls = TLSStream(over: socket, on: simulation.loop)
    tls.accept(with: TestPKI.shared.server) { [self] result in
      guard case .success(let session) = result else { return tls.close() }
      serve(tls, http2: session.isHTTP2)
    }
  }
}

/// A server's end of one request.
final class ServerExchange: PeerStream {
  let head: RequestHead
  let connection: AcceptedConnection

  fileprivate init(
    _ head: RequestHead, on stream: any IncomingStream, connection: AcceptedConnection, in simulation: Simulation
  ) {
    self.head = head
    self.connection = connection
    super.init(stream, in: simulation)
  }

  var path: String { String(head.path) }
  var isOverHTTP2: Bool { stream is HTTP2Stream }

  /// Sends a whole response.
  func respond(_ status: Int = 200, body: [UInt8] = Array("ok".utf8), headers: [String: String] = [:]) {
    onEvent = nil
    simulation.act {
      beginResponse(status, length: body.count, headers: headers)
      sendInPieces(body) { self.endResponse() }
    }
  }

  /// Sends a head. Without a length, an HTTP/1 body is chunked.
  func beginResponse(_ status: Int = 200, length: Int? = nil, headers: [String: String] = [:]) {
    var head = ResponseHead(status: status)
    head.hasBody = !head.isInterim
    head.contentLength = length
    if status == 101 { head.upgrade = self.head.upgrade }
    for (name, value) in headers.sorted(by: <) {
      head.fields.append(name: name.utf8Span.span, value: value.utf8Span.span)
    }
    simulation.act { (stream as? any IncomingStream)?.respond(head) }
  }

  func endResponse() {
    simulation.act {
      finish()
      close()
    }
  }

  /// Promises a response for `url`. Returns nil if the gateway takes no pushes.
  func push(_ url: String) -> ServerExchange? {
    let promise = RequestHead("GET", url)
    return simulation.act {
      (stream as? any IncomingStream)?.push(promise).map {
        ServerExchange(promise, on: $0, connection: connection, in: simulation)
      }
    }
  }

  /// Resets an HTTP/2 stream with REFUSED_STREAM, which says that the request has not been acted on.
  func refuseStream() {
    resetStream(with: NGHTTP2_REFUSED_STREAM)
  }

  func requireHTTP1() {
    resetStream(with: NGHTTP2_HTTP_1_1_REQUIRED)
  }

  private func resetStream(with code: nghttp2_error_code) {
    guard let stream = stream as? HTTP2Stream else { return }
    simulation.act { stream.connection?.resetAfterFlush(stream.id, with: code) }
  }
}

extension Simulation {
  /// Starts a server. The default address is that of app.corp.test.
  @discardableResult func server(_ kind: SimulatedServer.Kind, at host: String = "10.1.0.1", port: UInt16? = nil)
    -> SimulatedServer
  {
    SimulatedServer(kind, at: address(host, port ?? kind.port), in: self)
  }

  /// Starts the server that a tunnel reaches by default: app.corp.test, port 22.
  @discardableResult func tunnelServer() -> SimulatedServer {
    server(.tcp, port: 22)
  }

  /// Makes connection attempts to an address go unanswered.
  func dropPackets(to host: String = "10.1.0.1", port: UInt16 = 80) {
    network.endpoints[address(host, port)] = .silent
  }
}
