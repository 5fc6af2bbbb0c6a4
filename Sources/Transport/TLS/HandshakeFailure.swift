import COpenSSL

/// Why a TLS handshake failed.
package struct HandshakeFailure: Error, Equatable, Sendable {
  /// The kind of failure. Its raw value is a metric's label.
  package enum Cause: String, CaseIterable, Sendable {
    case certificate
    /// The two sides have no version in common.
    case version
    /// The server chose a cipher that was not offered.
    case cipher
    /// The client sent HTTP without TLS.
    case plaintext
    /// The client closed without sending anything, as a load balancer's health check does.
    case probe
    /// A load balancer did not start with a valid PROXY header.
    case proxyHeader = "proxy_header"
    case closed
    case timeout
    case other
  }

  package let cause: Cause
  package let detail: String

  package init(_ cause: Cause, _ detail: String) {
    self.cause = cause
    self.detail = detail
  }

  /// Reads the cause from OpenSSL's error queue, and empties it.
  init(of ssl: OpaquePointer) {
    let error = ERR_peek_error()
    ERR_clear_error()
    let verifyResult = SSL_get_verify_result(ssl)
    guard verifyResult == X509_V_OK else {
      let ownReason = SSL_is_server(ssl) == 1 ? "its authority may not name that user" : "no key in its chain is pinned"
      let isOurs = verifyResult == X509_V_ERR_APPLICATION_VERIFICATION
      self.init(.certificate, isOurs ? ownReason : String(cString: X509_verify_cert_error_string(verifyResult)))
      return
    }
    let cause: Cause =
      switch ERR_GET_REASON(error) {
      // Reason codes are unique only within each of OpenSSL's libraries.
      case _ where ERR_GET_LIB(error) != ERR_LIB_SSL: .other
      case SSL_R_UNSUPPORTED_PROTOCOL, SSL_R_TLSV1_ALERT_PROTOCOL_VERSION, SSL_R_VERSION_TOO_LOW,
        SSL_R_VERSION_TOO_HIGH, SSL_R_WRONG_SSL_VERSION:
        .version
      case SSL_R_UNKNOWN_CIPHER_RETURNED, SSL_R_WRONG_CIPHER_RETURNED: .cipher
      default: .other
      }
    self.init(cause, ERR_reason_error_string(error).map { String(cString: $0) } ?? "TLS error")
  }
}
