/// The way in which a task ended. The raw values appear in records and metrics.
package enum Outcome: String, CaseIterable, Error, Sendable {
  case ok

  case badRequest = "bad_request"
  case headTooLarge = "head_too_large"
  case requestTimeout = "request_timeout"
  case methodNotAllowed = "method_not_allowed"
  case misdirected

  case unauthenticated
  case notAllowed = "not_allowed"
  case userDisabled = "user_disabled"
  case notEntitled = "not_entitled"
  case deviceBlocked = "device_blocked"
  case deviceLocked = "device_locked"
  case deviceWiped = "device_wiped"
  case registryUnavailable = "registry_unavailable"
  case addressProhibited = "address_prohibited"
  case plaintextRefused = "plaintext_refused"
  case rateLimited = "rate_limited"
  case sniMismatch = "sni_mismatch"

  case dnsError = "dns_error"
  case dnsTimeout = "dns_timeout"
  case connectionRefused = "connection_refused"
  case connectionTimeout = "connection_timeout"
  case connectionLimitReached = "connection_limit_reached"
  case destinationIPUnroutable = "destination_ip_unroutable"
  case parentRefused = "parent_refused"
  case tlsCertificateError = "tls_certificate_error"
  case tlsProtocolBlocked = "tls_protocol_blocked"
  case tlsCipherBlocked = "tls_cipher_blocked"
  case tlsProtocolError = "tls_protocol_error"

  case connectionTerminated = "connection_terminated"
  case httpProtocolError = "http_protocol_error"
  case httpResponseTimeout = "http_response_timeout"
  case httpResponseIncomplete = "http_response_incomplete"

  case signOnFailed = "sign_on_failed"
  case kerberosRefused = "kerberos_refused"
  case kerberosUnavailable = "kerberos_unavailable"
  case pushRefused = "push_refused"
  case pushCancelled = "push_cancelled"

  case clientClosed = "client_closed"
  case clientLost = "client_lost"
  case overloaded
  case idleTimeout = "idle_timeout"
  case revoked
  case shutdown

  /// Whether the gateway itself refused the task.
  package var isRefusal: Bool {
    switch self {
    case .badRequest, .headTooLarge, .requestTimeout, .methodNotAllowed, .misdirected, .unauthenticated, .notAllowed,
      .addressProhibited, .plaintextRefused, .rateLimited, .sniMismatch, .revoked, .userDisabled, .notEntitled,
      .deviceBlocked, .deviceLocked, .deviceWiped, .registryUnavailable, .kerberosRefused:
      true
    default: false
    }
  }

  /// Whether a server could not be reached or used.
  package var isServerFailure: Bool {
    switch self {
    case .dnsError, .dnsTimeout, .connectionRefused, .connectionTimeout, .connectionLimitReached,
      .destinationIPUnroutable, .parentRefused, .tlsCertificateError, .tlsProtocolBlocked, .tlsCipherBlocked,
      .tlsProtocolError, .connectionTerminated, .httpProtocolError, .httpResponseTimeout, .httpResponseIncomplete,
      .signOnFailed, .kerberosUnavailable:
      true
    default: false
    }
  }
}
