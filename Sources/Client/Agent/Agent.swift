import Glibc
import SallyportCrypto
import SallyportTransport
package import SallyportWire

/// A plain HTTP proxy on loopback, which carries other programs' traffic through a session.
@Network package final class Agent {
  private static let connectionLimit = 4096
  /// Other users' connections that have shown no password. They count apart, so that they can't shut anyone out.
  private static let strangerLimit = 256
  /// Heads may be larger than a gateway usually takes, so that its limit is the one that counts.
  private static let limits = IncomingLimits(
    headSize: RequestHead.largestForGateway, headTimeout: .seconds(30), streams: 1)
  private static let patienceAtStop: Interval = .seconds(2)

  /// Told when the gateway can't be used, and again only after that has changed.
  package var onTrouble: ((ClientError) -> Void)?

  let session: Session
  /// Its digest, so that the time of a comparison tells nothing.
  let password: Digest?
  private let listeners: [Listener]
  private let owners: SocketOwners
  private let changes = Signal()
  private var callers = SlotTable<AgentCaller>()
  private var trustedCount = 0
  private var strangerCount = 0
  private var trouble: ClientError.Code?

  /// Callers other than this process's own user must show `password`. Without one they are refused.
  package init(at address: SocketAddress, through session: Session, password: String?) throws {
    var inherited: [Int32] = []
    self.session = session
    self.password = password.map { Digest(of: $0.utf8Span.span) }
    owners = try SocketOwners()
    listeners = try Listener.group(at: address, on: [Network.loop], taking: &inherited)
    for listener in listeners {
      listener.start { [self] in if case .success(let socket) = $0 { accept(socket, at: address) } }
    }
  }

  /// Gives what is under way a moment to finish, and cuts off the rest.
  package func stop() async {
    for listener in listeners { listener.close() }
    for caller in callers.members { caller.drain() }
    let countdown = Countdown()
    var isLate = false
    countdown.start(Self.patienceAtStop) { [changes] in
      isLate = true
      changes.notify()
    }
    try? await changes.wait { trustedCount == 0 || isLate }
    countdown.cancel()
    for caller in callers.members { caller.abort() }
  }

  /// Says whether there is room for a stranger who has shown the password.
  func trustStranger() -> Bool {
    guard trustedCount < Self.connectionLimit else { return false }
    strangerCount = strangerCount - 1
    trustedCount = trustedCount + 1
    return true
  }

  /// Nil when the gateway has taken the credential.
  func note(trouble error: ClientError?) {
    guard error?.code != trouble else { return }
    trouble = error?.code
    if let error { onTrouble?(error) }
  }

  private func accept(_ socket: Socket, at address: SocketAddress) {
    let isOwner = owners.user(at: socket.remoteAddress, connectedTo: address) == geteuid()
    let isTrusted = isOwner && trustedCount < Self.connectionLimit
    guard isTrusted || strangerCount < Self.strangerLimit else { return socket.close() }
    if isTrusted { trustedCount += 1 } else { strangerCount += 1 }

    let caller = AgentCaller(of: self, isOwner: isOwner, isTrusted: isTrusted)
    let slot = callers.insert(caller)
    socket.onRelease = { [self] in
      callers.remove(at: slot)
      if caller.isTrusted { trustedCount -= 1 } else { strangerCount -= 1 }
      changes.notify()
    }
    caller.connection = socket.serve(http2: false, with: caller, limits: Self.limits, on: Network.loop)
  }
}
