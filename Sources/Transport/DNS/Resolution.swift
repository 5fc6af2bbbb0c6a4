package import SallyportMetrics
package import SallyportWire

/// The addresses of a host, in the order in which to try them.
package struct Resolution: Equatable, Sendable {
  package enum Source: Sendable {
    /// The host is an address itself.
    case literal
    case hosts, udp, tcp
  }

  package let addresses: [IPAddress]
  package let source: Source
  /// Until when the same lookup is sure to return these addresses.
  package var expiry = Instant(nanoseconds: 0)
}

/// Why a host's addresses could not be found.
package enum ResolutionFailure: Error, Equatable, Sendable, CustomStringConvertible {
  case notFound, timedOut
  /// The lookup could not be made, since no descriptor is left.
  case exhausted(SystemError)
  case other(String)

  static let tooManyLookups: ResolutionFailure = .other("too many lookups at once")

  package var description: String {
    switch self {
    case .notFound: "the name has no address"
    case .timedOut: "no DNS server answered in time"
    case .exhausted(let error): error.description
    case .other(let text): text
    }
  }
}

extension Outcome {
  /// The outcome under which a failed lookup is recorded, by the gateway and by the client.
  package init(_ failure: ResolutionFailure) {
    switch failure {
    case .timedOut: self = .dnsTimeout
    case .exhausted: self = .connectionLimitReached
    case .notFound, .other: self = .dnsError
    }
  }
}

/// The type of a DNS query, by its number on the wire.
package enum DNSRecordType: Int32, Sendable {
  case a = 1
  case aaaa = 28
}

/// One server's answer to one query for one family of addresses.
package enum DNSAnswer: Sendable {
  case addresses([IPAddress], timeToLive: Interval, cameOverTCP: Bool)
  case failure(ResolutionFailure)

  /// Whether the answer settles the question, so that no other server needs to be asked.
  var isFinal: Bool {
    if case .failure(let failure) = self { failure == .notFound } else { true }
  }
}
