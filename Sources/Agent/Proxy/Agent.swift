import Glibc
package import SallyportClient
import SallyportCrypto
import SallyportTransport
package import SallyportWire

/// An HTTP and SOCKS5 proxy on loopback, with forwarded ports, which carries other programs' traffic through a session.
@NetworkActor package final class Agent {
  private static let connectionLimit = 4096
  /// The limit for other users' connections that have shown no password. They are counted apart, so that they can't
  /// lock anyone out.
  private static let untrustedLimit = 256
  /// The limits for callers. Heads may be larger than a gateway usually takes, so that its limit is the one that
  /// counts.
  static let limits = IncomingLimits(
    headSize: RequestHead.largestForGateway, headTimeout: .seconds(30), streams: 1)
  private static let drainTimeout: Interval = .seconds(2)

  /// A handler that is called when the gateway can't be used, and again only after that has changed.
  package var onGatewayError: ((ClientError) -> Void)?
  /// A handler that is called when a SOCKS or forwarded connection can't be opened, since its caller can't be told why.
  package var onTunnelRefused: ((Endpoint, ClientError) -> Void)?
  /// The sentence that tells a caller how a locked device is opened again.
  package var unlockAdvice: () -> String = { "The agent must then be started again, with the store's password." }
  /// The agent's own pages, by path. One that is not ready gives nil.
  package var pages: [String: @NetworkActor () async -> AgentPage?] = [:]

  let session: Session
  /// The password's digest, so that the time of a comparison reveals nothing.
  let password: Digest?
  private var listeners: [Listener] = []
  private let owners: SocketOwners
  private let changes = LoopCondition()
  private var connections = SlotTable<AgentConnection>()
  private var trustedCount = 0
  private var untrustedCount = 0
  private var lastErrorCode: ClientError.Code?

  /// Callers other than this process's own user must show `password`, which only HTTP can carry. Without one they are
  /// refused.
  package init(through session: Session, password: String?) throws {
    self.session = session
    self.password = password.map { Digest(of: $0.utf8Span.span) }
    owners = try SocketOwners()
  }

  /// Starts listening: as a proxy, or for connections that all go to `server`.
  package func listen(at address: SocketAddress, forwardingTo server: Endpoint? = nil) throws {
    var inherited: [Int32] = []
    for listener in try Listener.group(at: address, on: [NetworkActor.loop], taking: &inherited) {
      listeners.append(listener)
      listener.start { [self] in if case .success(let socket) = $0 { accept(socket, at: address, for: server) } }
    }
  }

  /// Stops the agent. Running requests get a moment to finish, and the rest are aborted.
  package func stop() async {
    for listener in listeners { listener.close() }
    for connection in connections.members { connection.drain() }
    let timer = LoopTimer()
    var hasTimedOut = false
    timer.start(after: Self.drainTimeout) { [changes] in
      hasTimedOut = true
      changes.notify()
    }
    try? await changes.wait { trustedCount == 0 || hasTimedOut }
    timer.cancel()
    for connection in connections.members { connection.abort() }
  }

  /// Counts a connection that has shown the password as trusted. Returns false if there is no room for it.
  func promoteToTrusted() -> Bool {
    guard trustedCount < Self.connectionLimit else { return false }
    untrustedCount -= 1
    trustedCount += 1
    return true
  }

  /// Reports an error from the gateway, unless it is the same as the last. Nil means that the gateway has accepted the
  /// credential.
  func report(gatewayError error: ClientError?) {
    guard error?.code != lastErrorCode else { return }
    lastErrorCode = error?.code
    if let error { onGatewayError?(error) }
  }

  private func accept(_ socket: Socket, at address: SocketAddress, for server: Endpoint?) {
    let isOwner = owners.user(at: socket.remoteAddress, connectedTo: address) == geteuid()
    let isTrusted = isOwner && trustedCount < Self.connectionLimit
    guard isTrusted || untrustedCount < Self.untrustedLimit else { return socket.close() }
    if isTrusted { trustedCount += 1 } else { untrustedCount += 1 }

    let connection = AgentConnection(of: self, isOwner: isOwner, isTrusted: isTrusted)
    let slot = connections.insert(connection)
    socket.onRelease = { [self] in
      connections.remove(at: slot)
      if connection.isTrusted { trustedCount -= 1 } else { untrustedCount -= 1 }
      changes.notify()
    }
    if let server { connection.forward(socket, to: server) } else { connection.serve(socket) }
  }
}
