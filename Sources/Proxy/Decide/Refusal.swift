import SallyportDeviceProtocol
import SallyportMetrics
import SallyportTransport
import SallyportWire

/// The gateway's own response to a request that it did not forward.
struct Refusal {
  private let termination: Termination

  init(_ termination: Termination) {
    self.termination = termination
  }

  /// Sends the response and closes the stream. Returns the status, or nil if the outcome has no response.
  func send(on stream: any IncomingStream, for record: borrowing TaskMetrics) -> Int? {
    guard let (status, error, message) = response else {
      stream.close()
      return nil
    }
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
    stream.sendResponse(head, to: record.request.method, message: message)
    return status
  }

  /// The response for the outcome. `error` is RFC 9209's name, where that differs from the outcome's own. A message
  /// gives the cause only where that tells the client nothing about the rules or the network.
  private var response: (status: Int, error: String?, message: String)? {
    let denied = "http_request_denied"
    let requestError = "http_request_error"
    let tls = "tls_protocol_error"
    let because = termination.cause.map { ": \($0)." } ?? "."
    return switch termination.outcome {
    case .badRequest: (400, requestError, "The gateway cannot forward this" + because)
    case .headTooLarge: (431, requestError, "The gateway cannot forward this" + because)
    case .requestTimeout: (408, requestError, "The request's head did not arrive in time.")
    case .methodNotAllowed: (405, denied, "The gateway does not forward TRACE.")
    case .unauthenticated: (407, denied, "The gateway needs a valid client certificate or token.")
    case .notAllowed: (403, denied, "You are not allowed to reach this server on this port.")
    case .plaintextRefused: (403, denied, "This server may be reached over TLS only, so use https://.")
    case .userDisabled: (403, denied, "Your account is disabled.")
    case .notEntitled: (403, denied, "You may not use this app" + because)
    case .deviceBlocked: (403, denied, "An administrator has blocked this device.")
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
    case .parentRefused: (502, "destination_unavailable", "The next proxy would not carry this" + because)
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
