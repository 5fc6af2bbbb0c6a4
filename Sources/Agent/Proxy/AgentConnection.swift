import SallyportClient
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportTransport
import SallyportWire

/// One connection to the agent. It decides whether a request is carried at all.
@NetworkActor final class AgentConnection: @NetworkActor RequestHandler {
  var incoming: (any IncomingConnection)?
  /// Whether it counts among the connections of callers who may use the agent.
  private(set) var isTrusted: Bool

  private let agent: Agent
  private let isOwner: Bool
  private let owner = ConnectionOwner(httpProtocol: .http1)
  private weak var currentRequest: AgentRequest?

  init(of agent: Agent, isOwner: Bool, isTrusted: Bool) {
    self.agent = agent
    self.isOwner = isOwner
    self.isTrusted = isTrusted
  }

  var idleTimeout: Interval { .seconds(isTrusted ? 120 : 10) }

  func drain() { incoming?.drain() }
  func abort() { currentRequest?.abort() }

  func connectionClosed() {
    incoming = nil
    agent.session.router.closeConnections(of: owner)
  }

  func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since _: Instant) {
    do {
      try admit(request)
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
    guard String(request.path).hasPrefix("\(DeviceEndpoint.prefix)") else { return server }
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
