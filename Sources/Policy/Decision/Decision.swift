package import SallyportMetrics
package import SallyportWire

/// The result of `AccessPolicy.decide` for one request.
package struct Decision: Sendable {
  /// Why the request may not pass, or nil if it may.
  package let denial: Denial?
  /// The last rule that was asked, which says how the server is reached. A request that may pass always has one.
  package let rule: Rule?
  /// Whether the identity is outside the matched rule's `allow`, and got past it only by `enforce: false`.
  package let wouldDeny: Bool

  init(denial: Denial?, rule: Rule? = nil, wouldDeny: Bool = false) {
    self.denial = denial
    self.rule = rule
    self.wouldDeny = wouldDeny
  }

  /// Whether the rule for the target's host and port lets the identity in, whatever the later checks say.
  package var passesMatchedRule: Bool {
    switch denial {
    case .hostDenied, .unlisted, .portClosed, .kindClosed, .udpAroundTermination, .notInAudience, .notPublished: false
    case .pathClosed, .plaintext, .notInAudienceOfNewPort, .address, nil: true
    }
  }
}

/// Why the access rules refuse a request.
package enum Denial: Hashable, Sendable {
  /// An entry of `deny` matches the host.
  case hostDenied
  case unlisted
  /// The host is listed, but only for other ports.
  case portClosed
  /// The rule opens the port only for tunnels, or only for requests, and this is the other.
  case kindClosed
  /// The rule lists the UDP port, but the gateway terminates TLS on the TCP port of that number.
  case udpAroundTermination
  case notInAudience
  /// An entry of the rule's `paths` does not allow the identity.
  case pathClosed
  /// The identity is a visitor's, and the server is not published.
  case notPublished
  /// The request would reach the server as plaintext, which the rule's `tls` forbids.
  case plaintext
  /// `tls: upgrade` or `tls: offload` would send the request to this port, whose own rule does not allow the identity.
  case notInAudienceOfNewPort(port: UInt16)
  case address(AddressProhibition)

  /// The outcome under which the request is recorded.
  package var outcome: Outcome {
    switch self {
    case .hostDenied, .unlisted, .portClosed, .udpAroundTermination, .notInAudience, .notInAudienceOfNewPort,
      .kindClosed, .pathClosed, .notPublished:
      .notAllowed
    case .plaintext: .plaintextRefused
    case .address: .addressProhibited
    }
  }

  /// Whether a `not_allowed` record with this cause was refused by the access rules.
  package static func isCause(_ text: String) -> Bool {
    let denials: [Denial] = [
      .hostDenied, .unlisted, .portClosed, .kindClosed, .udpAroundTermination, .notInAudience, .pathClosed,
      .notPublished,
    ]
    let port = text.split(separator: " ").lazy.compactMap { UInt16($0) }.first ?? 0
    return (denials + [.notInAudienceOfNewPort(port: port)]).contains { $0.cause == text }
  }

  /// The denial in words, for records and reports.
  package var cause: String {
    switch self {
    case .hostDenied: "the host is in deny"
    case .unlisted: "no rule lists the host"
    case .portClosed: "the rule does not list the port"
    case .kindClosed: "the rule's only excludes this kind of task"
    case .udpAroundTermination: "a terminated server takes no UDP on its TLS ports"
    case .notInAudience: "the rule does not allow the identity"
    case .plaintext: "the rule requires TLS"
    case .pathClosed: "the rule's paths do not allow the identity"
    case .notPublished: "the server is not published"
    case .notInAudienceOfNewPort(let port): "the rule for port \(port) does not allow the identity"
    case .address: "the server's address may not be dialled"
    }
  }
}

/// The next hop of a connection, as far as it is known. This is what the address check looks at.
package enum Hop: Sendable {
  /// The server or a member of its cluster, before its lookup.
  case unresolved(Host)
  /// One address of the server or of a member, before it is dialled.
  case resolved(Host, SocketAddress)
  /// The remote address of a connection that an earlier configuration permitted.
  case connected(Host, SocketAddress)
  /// A parent proxy, with its address if that is to be dialled.
  case parent(SocketAddress?)
}
