import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The gateway's own response to a request that it did not forward.
struct Refusal {
  /// What the response's body is.
  enum Form {
    /// One sentence, for a program.
    case sentence
    /// A page for a person, who is told to ask at `portal.support`.
    case page(support: String?)
    /// A redirect to the sign-in, with these headers.
    case signIn([(name: StaticString, value: String)])
  }

  private let termination: Termination
  private let form: Form

  init(_ termination: Termination, as form: Form = .sentence) {
    self.termination = termination
    self.form = form
  }

  /// Sends the response and closes the stream. Returns the status, or nil if the outcome has no response.
  func send(on stream: any IncomingStream, for record: borrowing TaskMetrics) -> Int? {
    guard let (usualStatus, error, message) = response(for: record) else {
      stream.close()
      return nil
    }
    let status = if case .signIn = form { 303 } else { usualStatus }
    let outcome = termination.outcome.rawValue
    // A client whose CONNECT fails shows the reason phrase and nothing else.
    var head = ResponseHead(status: status, reason: "\(ResponseHead.standardReason(for: status)) (\(outcome))")
    head.fields.append(ProxyStatus.headerName, ProxyStatus(error: error ?? outcome, details: outcome).value)
    head.fields.append(.id, record.id.description)
    head.fields.append("Cache-Control", "no-store")
    if status == 405 { head.fields.append("Allow", RequestHead.forwardedMethods) }
    if status == 429 { head.fields.append("Retry-After", "1") }
    if status == 407 {
      head.fields.append("Proxy-Authenticate", "Basic realm=\"Sallyport\"")
      head.fields.append("Proxy-Authenticate", "Bearer realm=\"Sallyport\"")
    }
    if status == 401 { head.fields.append("WWW-Authenticate", "Cookie realm=\"Sallyport\"") }
    if case .signIn(let headers) = form {
      for header in headers { head.fields.append(header.name, header.value) }
    }

    if case .page(let support) = form, status != 407 {
      let title = status < 500 ? "This request was refused" : "The server can't be reached"
      let page = Self.page(saying: message, about: record, support: support)
      stream.sendResponse(head, to: record.request.method, page: page, title: title)
    } else {
      stream.sendResponse(head, to: record.request.method, message: message)
    }
    return status
  }

  private static func page(saying message: String, about record: borrowing TaskMetrics, support: String?) -> HTML {
    let server: HTML? = record.request.server.map { "<dt>Server</dt><dd>\($0.description)</dd>" }
    let user: HTML? = record.user.map { "<dt>User</dt><dd>\(HTML.name($0))</dd>" }
    return """
      <section class="bad"><p id="reason">\(message)</p>
      <dl>\(server)\(user)<dt>Reference</dt><dd><code id="reference">\(record.id.description)</code></dd></dl>
      <p>If you need help, ask \(HTML.support(support)), and give the reference.</p></section>
      """
  }

  /// Returns RFC 9209's name for a parent's refusal. A relay client may take `destination_unavailable` as leave to go
  /// around the gateway, so that is said only of a forwarded request, which a relay client never sends.
  private static func errorOfParentsRefusal(for record: borrowing TaskMetrics) -> String {
    record.kind == .request && record.tunnelID == nil ? "destination_unavailable" : "connection_refused"
  }

  /// The response for the outcome. `error` is RFC 9209's name, where that differs from the outcome's own. A message
  /// gives the cause only where that tells the client nothing about the rules or the network.
  private func response(for record: borrowing TaskMetrics) -> (status: Int, error: String?, message: String)? {
    let denied = "http_request_denied"
    let requestError = "http_request_error"
    let tls = "tls_protocol_error"
    let because = termination.cause.map { ": \($0)." } ?? "."
    return switch termination.outcome {
    case .badRequest: (400, requestError, "The gateway cannot forward this" + because)
    case .headTooLarge: (431, requestError, "The gateway cannot forward this" + because)
    case .requestTimeout: (408, requestError, "The request's head did not arrive in time.")
    case .methodNotAllowed: (405, denied, "The gateway does not forward TRACE.")
    // A client that takes the gateway for the server would not answer a proxy's challenge.
    case .unauthenticated where record.isPublished:
      (401, denied, "You are not signed in. Load this server's page again.")
    case .unauthenticated where record.tunnelID != nil: (403, denied, "Your certificate or token has expired.")
    case .unauthenticated: (407, denied, "The gateway needs a valid client certificate or token.")
    case .misdirected: (421, requestError, "This connection does not lead to the server that the request names.")
    case .notAllowed: (403, denied, termination.reasonNotAllowed)
    case .plaintextRefused: (403, denied, "This server may be reached over TLS only, so use https://.")
    case .userDisabled: (403, denied, "Your account is disabled.")
    case .notEntitled: (403, denied, "You may not use this app" + because)
    case .deviceBlocked: (403, denied, termination.reasonBlocked)
    case .deviceLocked: (403, denied, "This device is locked until it is given an unlock key.")
    case .deviceWiped: (403, denied, "An administrator has wiped this device.")
    case .revoked: (403, denied, "Your right to reach this server has been withdrawn.")
    case .rateLimited: (429, denied, "You are over your limit" + because)
    case .addressProhibited: (403, "destination_ip_prohibited", "The server is at an address that is not allowed.")
    case .dnsError: (502, nil, "The server's name could not be resolved.")
    case .dnsTimeout: (504, nil, "The lookup of the server's name timed out.")
    case .connectionRefused: (502, nil, "The server refused the connection.")
    case .connectionTimeout: (504, nil, "The server did not accept the connection in time.")
    case .connectionLimitReached: (503, nil, "The gateway cannot open any more connections.")
    case .destinationIPUnroutable: (502, nil, "The gateway has no route to the server.")
    case .parentRefused: (502, Self.errorOfParentsRefusal(for: record), "The next proxy would not carry this" + because)
    case .tlsCertificateError: (502, nil, "The server's certificate is not trusted" + because)
    case .tlsProtocolBlocked: (502, tls, "The server speaks only TLS versions that are blocked here.")
    case .tlsCipherBlocked: (502, tls, "The server chose a cipher that is blocked here.")
    case .tlsProtocolError: (502, nil, "TLS with the server failed" + because)
    case .signOnFailed: (502, "proxy_internal_error", "The gateway cannot sign you on to this server.")
    case .kerberosRefused: (403, denied, "Kerberos does not let the gateway sign you on to this server.")
    case .kerberosUnavailable: (503, "proxy_internal_error", "The gateway cannot get a Kerberos ticket just now.")
    case .registryUnavailable: (503, "proxy_internal_error", "The gateway cannot tell who may come in just now.")
    case .connectionTerminated: (502, nil, "The server closed the connection without answering.")
    case .httpProtocolError: (502, nil, "The server's answer cannot be forwarded" + because)
    case .httpResponseIncomplete: (502, nil, "The server's answer broke off.")
    case .httpResponseTimeout: (504, nil, "The server did not answer in time.")
    case .idleTimeout: (408, requestError, "The request's body did not arrive in time.")
    case .shutdown: (503, "proxy_internal_response", "The gateway is shutting down.")
    case .overloaded: (503, "proxy_internal_response", "The gateway is overloaded, and your transfers hold the most.")
    case .ok, .clientClosed, .clientLost, .sniMismatch, .pushRefused, .pushCancelled: nil
    }
  }
}

extension Termination {
  /// The sentence for `not_allowed`. All refusals of a whole server read the same, so nobody learns which servers are
  /// listed for others.
  package var reasonNotAllowed: String {
    switch self {
    case Termination(.pathClosed): "You are not allowed to use this path on this server."
    case .crossOrigin: "A page of another site sent this request, which this server does not allow."
    case .handOverThroughProxy: "This sign-in began without the proxy. Open the server's address again."
    default: "You are not allowed to reach this server on this port."
    }
  }
}

extension Worker {
  /// Returns the form of refusal that the sender of a request can use. A request that asks for timings is the client
  /// library's. It always gets the sentence, which becomes the message of the library's error.
  func refusalForm(for request: borrowing RequestHead) -> Refusal.Form {
    request.kind == .forward && request.acceptsHTML && !request.has(.timing)
      ? .page(support: snapshot.configuration.portal?.support) : .sentence
  }
}

extension RequestHead {
  /// How much of `Accept` is read. A browser's is shorter, and starts with HTML.
  private static let acceptLimit = 256

  /// Whether `Accept` asks for HTML by name.
  fileprivate var acceptsHTML: Bool {
    guard let accept = fields.first(named: "accept") else { return false }
    let text = Array(fields[accept.prefix(Self.acceptLimit)]).filter { !$0.isBlank }.map(\.lowercased)
    return text.split(separator: UInt8(ascii: ",")).contains { range in
      guard range.starts(with: "text/html".utf8) else { return false }
      let parts = String(decoding: range, as: UTF8.self).split(separator: ";")
      return parts.first == "text/html" && !parts.contains { $0.hasPrefix("q=") && Double($0.dropFirst(2)) == 0 }
    }
  }
}
