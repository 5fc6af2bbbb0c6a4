import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A target as a client wrote it, with all that follows from that and the configuration, whoever asks.
final class Destination {
  /// Connections that a request may take without another look at DNS or the address rules, until `expiry`.
  struct Shortcut {
    let connections: PoolEntry
    let addresses: [SocketAddress]
    var expiry: Instant
  }

  let target: Endpoint
  /// Nil for a tunnel.
  let scheme: Scheme?
  let listing: RuleMatch
  /// Whether the rule sends these `http://` requests over TLS.
  let isUpgraded: Bool
  let tally: RuleCounter?
  @exclusivity(unchecked) var shortcut: Shortcut?

  /// Set once somebody has been let through, so that those who aren't take up no place in the list of servers.
  @exclusivity(unchecked) var history: ServerHistory?
  fileprivate let authority: [UInt8]

  init(
    _ target: Endpoint, scheme: Scheme?, writtenAs authority: [UInt8], listing: RuleMatch,
    tally: (String) -> RuleCounter
  ) {
    self.target = target
    self.scheme = scheme
    self.authority = authority
    self.listing = listing
    (isUpgraded, self.tally) =
      switch listing {
      case .open(let rule): (scheme == .http && rule.tlsMode == .upgrade, tally(rule.label))
      case .portClosed(let rule): (false, tally(rule.label))
      case .denied: (false, tally("deny"))
      case .unlisted: (false, nil)
      }
  }

  fileprivate func isWritten(as text: Bytes) -> Bool {
    let authority = authority
    return text.equals(authority.span)
  }

  var origin: Origin {
    guard isUpgraded else { return Origin(scheme: scheme ?? .http, server: target) }
    let port = target.port == Scheme.http.defaultPort ? Scheme.https.defaultPort : target.port
    return Origin(scheme: .https, server: Endpoint(target.host, port: port))
  }
}

/// The destinations that one worker has lately been asked for, so that a busy server's name is parsed and looked up in
/// the rules once. Each has one place, and takes it from whichever was there.
struct DestinationCache {
  private static let size = 1024
  private static let longestAuthority = 260

  private let accessList: AccessList
  private let recorder: Recorder
  private var places: [Destination?] = Array(repeating: nil, count: size)

  init(accessList: AccessList, recorder: Recorder) {
    self.accessList = accessList
    self.recorder = recorder
  }

  /// Nil for a request without a valid target.
  mutating func destination(of request: borrowing RequestHead) -> Destination? {
    guard request.method == .connect || request.scheme != nil else { return nil }
    let authority = request.authority
    let scheme = request.method == .connect ? nil : request.scheme
    return known(authority, scheme) ?? request.target.map { add($0, authority, scheme) }
  }

  /// What an earlier configuration's destination is under this one.
  mutating func successor(of earlier: Destination) -> Destination {
    let authority = earlier.authority
    return known(authority.span, earlier.scheme) ?? add(earlier.target, authority.span, earlier.scheme)
  }

  private func known(_ authority: Bytes, _ scheme: Scheme?) -> Destination? {
    guard let known = places[Self.place(of: authority, scheme)] else { return nil }
    return known.scheme == scheme && known.isWritten(as: authority) ? known : nil
  }

  private mutating func add(_ target: Endpoint, _ authority: Bytes, _ scheme: Scheme?) -> Destination {
    let destination = Destination(
      target, scheme: scheme, writtenAs: Array(authority), listing: accessList.listing(of: target),
      tally: recorder.tally)
    if case .open = destination.listing, authority.count <= Self.longestAuthority {
      places[Self.place(of: authority, scheme)] = destination
    }
    return destination
  }

  private static func place(of authority: Bytes, _ scheme: Scheme?) -> Int {
    var hash: UInt = scheme == nil ? 0 : scheme == .http ? 1 : 2
    for index in authority.indices { hash = hash &* 31 &+ UInt(authority[index]) }
    return Int(hash % UInt(size))
  }
}
