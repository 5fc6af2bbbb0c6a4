import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A target as a client wrote it, with all that one worker knows about it under one configuration, whoever asks.
final class Destination {
  /// Pooled connections that a request may use without another DNS lookup or address check, until `expiry`.
  struct CachedPool {
    let connections: PoolEntry
    /// The addresses that passed the address check.
    let addresses: [SocketAddress]
    let expiry: Instant
  }

  let policy: AccessPolicy
  let target: MatchedTarget
  /// The statistics of the entry that matches, or nil if none does.
  let counter: RuleCounter?
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var cachedPool: CachedPool?
  /// The server's history. It is set once somebody has been let through, so that refused names take up no room.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var history: ServerHistory?
  /// The host and port as the client spelt them.
  fileprivate let authority: [UInt8]

  init(_ target: MatchedTarget, writtenAs authority: [UInt8], policy: AccessPolicy, counter: (String) -> RuleCounter) {
    self.policy = policy
    self.target = target
    self.authority = authority
    self.counter = target.ruleLabel.map(counter)
  }

  /// Decides a forwarded request.
  @inline(__always) func decide(_ request: borrowing RequestHead, for identity: Identity) -> Decision {
    target.hasPaths
      ? policy.decide(target, for: identity, askingFor: RequestedResource(request))
      : policy.decide(target, for: identity)
  }

  /// Decides a sealed tunnel, which may carry a request for any path.
  @inline(__always) func decideSealedTunnel(for identity: Identity) -> Decision {
    target.hasPaths ? policy.decide(target, for: identity, askingFor: .unknown) : policy.decide(target, for: identity)
  }

  fileprivate func isWritten(as text: Bytes) -> Bool {
    let authority = authority
    return text.equals(authority.span)
  }
}

/// The destinations that one worker has lately been asked for, so that a busy server's name is parsed and matched once.
///
/// The cache is direct-mapped: each destination has one slot, and evicts whichever was there.
struct DestinationCache {
  private static let size = 1024
  private static let longestAuthority = 260

  private let policy: AccessPolicy
  private let recorder: Recorder
  private var slots: [Destination?] = Array(repeating: nil, count: size)

  init(policy: AccessPolicy, recorder: Recorder) {
    self.policy = policy
    self.recorder = recorder
  }

  /// Returns the request's destination, or nil if it has no valid target.
  mutating func destination(of request: borrowing RequestHead) -> Destination? {
    let isTunnel = request.method == .connect
    guard isTunnel || request.scheme != nil else { return nil }
    let scheme = isTunnel ? nil : request.scheme
    if let cached = cached(request.authority, scheme) { return cached }
    guard let server = request.target else { return nil }
    return add(policy.accessList.match(RequestTarget(server, scheme: scheme)), writtenAs: request.authority)
  }

  /// Returns the destination of a UDP flow. It is not cached, since a flow is long and has no pooled connections.
  func udpDestination(of server: Endpoint) -> Destination {
    uncached(policy.accessList.match(RequestTarget(server, over: .udp)))
  }

  /// Returns what a destination of an earlier configuration is under this one.
  mutating func successor(of previous: Destination) -> Destination {
    let target = previous.target
    guard target.transport == .tcp else { return uncached(policy.accessList.match(again: target)) }
    let authority = previous.authority
    if let cached = cached(authority.span, target.scheme), cached.target.server == target.server { return cached }
    return add(policy.accessList.match(again: target), writtenAs: authority.span)
  }

  private func uncached(_ target: MatchedTarget) -> Destination {
    Destination(target, writtenAs: [], policy: policy, counter: recorder.counter)
  }

  private func cached(_ authority: Bytes, _ scheme: Scheme?) -> Destination? {
    guard let destination = slots[Self.slot(of: authority, scheme)] else { return nil }
    return destination.target.scheme == scheme && destination.isWritten(as: authority) ? destination : nil
  }

  /// Makes a destination, and caches it if a rule opens it. Clients choose the others, and could evict all the rest.
  private mutating func add(_ target: MatchedTarget, writtenAs authority: Bytes) -> Destination {
    let destination = Destination(target, writtenAs: Array(authority), policy: policy, counter: recorder.counter)
    if case .open = destination.target.match, authority.count <= Self.longestAuthority {
      slots[Self.slot(of: authority, target.scheme)] = destination
    }
    return destination
  }

  private static func slot(of authority: Bytes, _ scheme: Scheme?) -> Int {
    var hash: UInt =
      switch scheme {
      case nil: 0
      case .http: 1
      case .https: 2
      }
    for index in authority.indices { hash = hash &* 31 &+ UInt(authority[index]) }
    return Int(hash % UInt(size))
  }
}
