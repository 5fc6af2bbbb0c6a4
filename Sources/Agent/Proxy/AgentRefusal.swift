package import SallyportClient
import SallyportDeviceProtocol
import SallyportTransport
import SallyportWire

/// The agent's own answer to a request that it did not carry, in the form of the gateway's refusals.
struct AgentRefusal: Error {
  static let otherUser = AgentRefusal(403, "other_user", "This agent serves only the user who runs it.")
  static let passwordRequired = AgentRefusal(
    407, "other_user", "This agent serves only the user who runs it, and callers with its password.")
  static let full = AgentRefusal(503, "connection_limit_reached", "The agent has too many connections.")
  static let notForProxy = AgentRefusal(
    400, "bad_request", "This is a proxy, so the request needs a full URL or CONNECT.")
  static let pageNotReady = AgentRefusal(503, "gateway_unreachable", "The agent has not heard from the gateway yet.")
  static let ownEndpoint = AgentRefusal(
    403, "not_allowed", "The agent carries no request for the gateway's own endpoints.")

  /// RFC 9209's error types, for the outcomes that have one.
  private static let errors: [String: String] = Dictionary(
    uniqueKeysWithValues: [
      "connection_limit_reached", "connection_refused", "connection_terminated", "connection_timeout",
      "destination_ip_unroutable", "dns_error", "dns_timeout", "http_protocol_error", "tls_certificate_error",
      "tls_protocol_error",
    ].map { ($0, $0) } + ["tls_protocol_blocked", "tls_cipher_blocked"].map { ($0, "tls_protocol_error") })

  /// The statuses of the agent's own failures that are not 502. They are those that the gateway gives.
  private static let statuses: [ClientError.Code: Int] = [
    .headTooLarge: 431, .connectionLimitReached: 503, .timedOut: 504, .connectionTimeout: 504, .dnsTimeout: 504,
  ]

  let status: Int
  private let outcome: String
  private let message: String
  private var gatewayID: String?

  private init(_ status: Int, _ outcome: String, _ message: String) {
    self.status = status
    self.outcome = outcome
    self.message = message
  }

  init(_ fault: RequestFault) {
    switch fault {
    case .timedOut: self.init(408, "request_timeout", "The request's head did not arrive in time.")
    case .malformed(let error) where error == .headTooLarge || error == .tooManyFields:
      self.init(431, "head_too_large", "The request \(error.rawValue).")
    case .malformed(let error): self.init(400, "bad_request", "The request \(error.rawValue).")
    }
  }

  init(_ error: ClientError, unlockAdvice: String = "") {
    let isDenied = error.isLock || [.deviceBlocked, .deviceWiped, .userDisabled, .notEntitled].contains(error.code)
    let status = isDenied ? 403 : Self.statuses[error.code] ?? 502
    let message =
      error.gatewayStatus == nil ? "The agent cannot carry this: \(error.descriptionForCommands)." : error.description
    self.init(
      error.gatewayStatus.map(ResponseHead.status(forwarding:)) ?? status, error.code.rawValue,
      message + (error.isLock ? " \(unlockAdvice)" : ""))
    gatewayID = error.gatewayID
  }

  /// Sends the refusal, and closes the stream.
  func send(on stream: any IncomingStream, answering method: Method?) {
    let fallback = [403, 407, 429].contains(status) ? "http_request_denied" : "http_request_error"
    let error = Self.errors[outcome] ?? (status < 500 ? fallback : "destination_unavailable")
    var head = ResponseHead(status: status)
    head.setReason(naming: outcome)
    head.fields.append(ProxyStatus.headerName, ProxyStatus(from: .agent, error: error, details: outcome).value)
    if let gatewayID { head.fields.append(.id, gatewayID) }
    head.fields.append("Cache-Control", "no-store")
    if status == 407 { head.fields.append("Proxy-Authenticate", "Basic realm=\"Sallyport agent\"") }
    stream.sendResponse(head, to: method, message: message)
  }
}

extension ClientError {
  /// Whether the cause is that the device's store is locked.
  package var isLock: Bool { [.passwordRequired, .offlineTooLong, .deviceLocked].contains(code) }
}

extension ResponseHead {
  /// Returns the status to pass on. A 407 from upstream would make the caller ask its user for a password that can't
  /// help.
  static func status(forwarding status: Int) -> Int { status == 407 ? 502 : status }

  /// Puts the outcome in the reason phrase. HTTP/2 carries no reason phrase, and a client whose CONNECT fails shows
  /// nothing else.
  mutating func setReason(naming outcome: String) {
    let phrase = "\(Self.standardReason(for: status)) (\(outcome))"
    reasonRange = fields.store(phrase.utf8Span.span)
  }
}
