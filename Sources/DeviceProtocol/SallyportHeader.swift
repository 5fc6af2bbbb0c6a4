package import SallyportWire

/// A header or trailer of Sallyport's own. `Sallyport-Spelling` belongs to the codecs, and is defined in `Wire`.
package enum SallyportHeader: CaseIterable, Sendable {
  /// In a response: the id of the gateway's record of the task.
  case id
  /// In a request it asks for the gateway's timings, and in the response it carries them. It also tells the gateway
  /// that the client is the library, which wants a refusal as a sentence and at the CONNECT.
  case timing
  /// In a request: marks it as a probe, which is no sample of real traffic.
  case probe
  /// In a CONNECT it asks why the gateway ends a TLS handshake, and as a trailer it carries that outcome.
  case objection
  /// A trailer beside `objection`: the TLS version that the server chose.
  case tlsVersion
  /// In the answer to a CONNECT: says that the gateway reads the tunnel, and so has not decided or dialled anything yet.
  case terminated
  /// In a response over HTTP/2: the server's HTTP/1 reason phrase, for an agent to restore.
  case reason
  /// In a forwarded request: the gateway's signed statement of who the user is.
  case assertion
  /// In an application server's push: where the gateway checks that the server is up.
  case pingURL
  /// In a response of the admin API: says that the caller may only read.
  case access

  /// The value of a request header that only switches something on (RFC 8941's true).
  package static let enabled = "?1"

  package var name: StaticString {
    switch self {
    case .id: "Sallyport-Id"
    case .timing: "Sallyport-Timing"
    case .probe: "Sallyport-Probe"
    case .objection: "Sallyport-Objection"
    case .tlsVersion: "Sallyport-TLS-Version"
    case .terminated: "Sallyport-Terminated"
    case .reason: "Sallyport-Reason"
    case .assertion: "Sallyport-Assertion"
    case .pingURL: "Sallyport-Ping-URL"
    case .access: "Sallyport-Access"
    }
  }

  /// The name as HTTP/2 writes it, and as lookups take it.
  package var lowercaseName: StaticString {
    switch self {
    case .id: "sallyport-id"
    case .timing: "sallyport-timing"
    case .probe: "sallyport-probe"
    case .objection: "sallyport-objection"
    case .tlsVersion: "sallyport-tls-version"
    case .terminated: "sallyport-terminated"
    case .reason: "sallyport-reason"
    case .assertion: "sallyport-assertion"
    case .pingURL: "sallyport-ping-url"
    case .access: "sallyport-access"
    }
  }
}

extension Fields {
  package mutating func append(_ header: SallyportHeader, _ value: String) {
    append(header.name, value)
  }

  /// Returns the position of the header's first value.
  package func valueRange(of header: SallyportHeader) -> Range<Int>? {
    sallyportValue(header.lowercaseName)
  }
}
