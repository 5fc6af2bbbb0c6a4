import SallyportClient
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportTransport
import SallyportWire

/// One connection to the agent. It decides whether a request is carried at all.
@NetworkActor final class AgentConnection: @NetworkActor RequestHandler {
  /// Whether it counts among the connections of callers who may use the agent.
  private(set) var isTrusted: Bool

  private let agent: Agent
  private let isOwner: Bool
  private let owner = ConnectionOwner(httpProtocol: .http1)
  private var incoming: (any IncomingConnection)?
  private weak var firstBytesReader: FirstBytesReader?
  private weak var currentRequest: AgentRequest?
  private weak var tunnel: AgentTunnel?

  init(of agent: Agent, isOwner: Bool, isTrusted: Bool) {
    self.agent = agent
    self.isOwner = isOwner
    self.isTrusted = isTrusted
  }

  var idleTimeout: Interval { .seconds(isTrusted ? 120 : 10) }

  /// Serves SOCKS5 or HTTP, whichever the caller speaks.
  func serve(_ socket: Socket) {
    let reader = FirstBytesReader(of: socket, timeout: idleTimeout) { [self] firstByte in
      if firstByte == SOCKSGreeting.version {
        makeTunnel(from: socket).serveSOCKS(isAdmitted: admitOwner())
      } else {
        incoming = socket.serve(http2: false, with: self, limits: Agent.limits, on: NetworkActor.loop)
      }
    }
    firstBytesReader = reader
  }

  func forward(_ socket: Socket, to server: Endpoint) {
    if admitOwner() { makeTunnel(from: socket).forward(to: server) } else { socket.close() }
  }

  func drain() {
    firstBytesReader?.stopWaiting()
    incoming?.drain()
  }

  func abort() {
    currentRequest?.abort()
    tunnel?.abort()
  }

  func connectionClosed() {
    incoming = nil
    agent.session.router.closeConnections(of: owner)
  }

  func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since _: Instant) {
    do {
      try admit(request)
      if isOwner, let path = request.pagePath, let page = agent.pages[path] { return send(page, on: stream) }
      request.normalizeAuthority()
      let currentRequest = AgentRequest(request, to: try server(of: request), from: stream, of: owner, for: agent)
      self.currentRequest = currentRequest
      currentRequest.start()
    } catch {
      if !isTrusted, error.status != 407 { drain() }
      error.send(on: stream, answering: request.method)
    }
  }

  func handle(_ fault: RequestFault, on stream: any IncomingStream, since _: Instant) {
    AgentRefusal(fault).send(on: stream, answering: nil)
  }

  private func makeTunnel(from socket: Socket) -> AgentTunnel {
    let tunnel = AgentTunnel(from: socket, for: agent)
    self.tunnel = tunnel
    return tunnel
  }

  private func send(_ makePage: @escaping @NetworkActor () async -> AgentPage?, on stream: any IncomingStream) {
    Task {
      guard let page = await makePage() else { return AgentRefusal.pageNotReady.send(on: stream, answering: .get) }
      page.send(on: stream)
    }
  }

  /// Returns whether the caller is the agent's own user, and there is room for the connection.
  private func admitOwner() -> Bool {
    guard isOwner else { return false }
    isTrusted = isTrusted || agent.promoteToTrusted()
    return isTrusted
  }

  /// Throws unless the caller may use the agent. A password counts for its one request, since another proxy may put
  /// several users on one connection.
  private func admit(_ request: RequestHead) throws(AgentRefusal) {
    if !isOwner {
      guard let password = agent.password else { throw .otherUser }
      guard Self.password(in: request.fields) == password else { throw .passwordRequired }
    }
    isTrusted = isTrusted || agent.promoteToTrusted()
    guard isTrusted else { throw .full }
  }

  private func server(of request: RequestHead) throws(AgentRefusal) -> Endpoint {
    guard let server = request.target else {
      throw request.method == .connect || request.scheme != nil ? AgentRefusal(.malformed(.target)) : .notForProxy
    }
    guard request.path.starts(with: DeviceEndpoint.prefix) else { return server }
    let gateways = (try? agent.session.router.access.gatewayClient.gateway.servers()) ?? []
    guard !gateways.contains(where: { $0.host == server.host }) else { throw .ownEndpoint }
    return server
  }

  /// Returns the digest of the Basic password in `Proxy-Authorization`. The user name is ignored.
  private static func password(in fields: Fields) -> Digest? {
    guard let (scheme, encoded) = fields.first(.proxyAuthorization).map({ String(fields[$0]).halves(at: " ") }),
      scheme.lowercased() == "basic", let encoded, let pair = Base64.decode(encoded.utf8Span.span),
      let colon = pair.firstIndex(of: .colon)
    else { return nil }
    return Digest(of: pair.span.extracting(droppingFirst: colon + 1))
  }
}

extension RequestHead {
  /// Corrects the targets that common programs send and the gateway would refuse. wget and Java leave a URL's user and
  /// password in it, and some Pythons write `CONNECT ::1:443`.
  fileprivate mutating func normalizeAuthority() {
    if let at = Array(authority).lastIndex(of: UInt8(ascii: "@")) {
      authorityRange = authorityRange.dropFirst(at + 1)
    }
    guard method == .connect, target == nil else { return }
    let text = String(authority)
    guard let colon = text.lastIndex(of: ":") else { return }
    let bracketed = "[\(text[..<colon])]\(text[colon...])"
    authorityRange = fields.store(bracketed.utf8Span.span)
  }
}
