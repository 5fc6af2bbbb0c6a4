extension ClientError {
  /// The kind of failure, which is also the `outcome` of the task's record. When the gateway refuses, it is the
  /// gateway's outcome, whether or not it has a name here.
  public struct Code: RawRepresentable, Hashable, Sendable {
    /// The code as it stands in records, such as `not_allowed`.
    public let rawValue: String

    /// Makes the code for any outcome.
    public init(rawValue: String) {
      self.rawValue = rawValue
    }

    /// The task, or the Swift task that awaited it, was cancelled.
    public static let cancelled = Code(rawValue: "cancelled")
    /// The request timeout or the resource timeout has passed, or a sign-in took too long.
    public static let timedOut = Code(rawValue: "timed_out")
    /// The URL, a header, a certificate or a setting can't be used.
    public static let badRequest = Code(rawValue: "bad_request")
    /// The request's URL or headers are past their limit.
    public static let headTooLarge = Code(rawValue: "head_too_large")
    /// No gateway could be reached, or it did not answer.
    public static let gatewayUnreachable = Code(rawValue: "gateway_unreachable")
    /// None of the trusted CAs vouches for the gateway's certificate.
    public static let gatewayUntrusted = Code(rawValue: "gateway_untrusted")
    /// The gateway has lost the database that it shares with others, and admits nobody.
    public static let registryUnavailable = Code(rawValue: "registry_unavailable")
    /// One of the gateway's own endpoints refused, as for a wrong access key.
    public static let refused = Code(rawValue: "refused")
    /// The gateway does not accept the token or the certificate.
    public static let unauthenticated = Code(rawValue: "unauthenticated")
    /// No rule lets the user reach that server.
    public static let notAllowed = Code(rawValue: "not_allowed")
    /// The gateway revoked the task's permission while it waited for its response.
    public static let revoked = Code(rawValue: "revoked")
    /// The store holds no device.
    public static let notActivated = Code(rawValue: "not_activated")
    /// The store holds a device already, and `replacing` was not asked for.
    public static let alreadyActivated = Code(rawValue: "already_activated")
    /// The device has not been unlocked, or has locked itself after going unused.
    public static let passwordRequired = Code(rawValue: "password_required")
    /// The administrator's policy demands a new password before the device can be used.
    public static let passwordChangeRequired = Code(rawValue: "password_change_required")
    /// The administrator's policy refuses a new password.
    public static let passwordRefused = Code(rawValue: "password_refused")
    /// The device has not reached a gateway for longer than the administrator allows.
    public static let offlineTooLong = Code(rawValue: "offline_too_long")
    /// An administrator has blocked the device.
    public static let deviceBlocked = Code(rawValue: "device_blocked")
    /// An administrator has locked the device, and can issue an unlock key.
    public static let deviceLocked = Code(rawValue: "device_locked")
    /// The device has been wiped or deactivated.
    public static let deviceWiped = Code(rawValue: "device_wiped")
    /// The user's account is disabled.
    public static let userDisabled = Code(rawValue: "user_disabled")
    /// The user may not use this app or this version of it, or must sign in again.
    public static let notEntitled = Code(rawValue: "not_entitled")
    /// The URL has no TLS, and its host is not in `plainHTTPHosts`.
    public static let plaintextRefused = Code(rawValue: "plaintext_refused")
    /// The server's name could not be looked up.
    public static let dnsError = Code(rawValue: "dns_error")
    /// No DNS server answered the lookup of the server's name in time.
    public static let dnsTimeout = Code(rawValue: "dns_timeout")
    /// No route leads to the server's address.
    public static let destinationIPUnroutable = Code(rawValue: "destination_ip_unroutable")
    /// Descriptors, ports or memory for another connection have run out: at the gateway if the error has a
    /// `gatewayStatus`, and otherwise in this process.
    public static let connectionLimitReached = Code(rawValue: "connection_limit_reached")
    /// A proxy on the way refused to connect to the server: the gateway's parent proxy, or the local proxy.
    public static let parentRefused = Code(rawValue: "parent_refused")
    /// The server refused the connection.
    public static let connectionRefused = Code(rawValue: "connection_refused")
    /// The server did not take the connection in time.
    public static let connectionTimeout = Code(rawValue: "connection_timeout")
    /// The connection broke before the response was whole.
    public static let connectionTerminated = Code(rawValue: "connection_terminated")
    /// The server's certificate is not trusted.
    public static let tlsCertificateError = Code(rawValue: "tls_certificate_error")
    /// The server speaks no TLS version that the session and the gateway allow.
    public static let tlsProtocolBlocked = Code(rawValue: "tls_protocol_blocked")
    /// The server chose a cipher that is not allowed.
    public static let tlsCipherBlocked = Code(rawValue: "tls_cipher_blocked")
    /// TLS with the server failed for another reason.
    public static let tlsProtocolError = Code(rawValue: "tls_protocol_error")
    /// The response is not valid HTTP, or not what the call needs.
    public static let httpProtocolError = Code(rawValue: "http_protocol_error")
    /// No KDC could be reached, or it doesn't know the server.
    public static let kerberosFailed = Code(rawValue: "kerberos_failed")
    /// There were more than 20 redirects.
    public static let tooManyRedirects = Code(rawValue: "too_many_redirects")
    /// The cache has no response, and the cache policy forbids asking the server.
    public static let notCached = Code(rawValue: "not_cached")
    /// A body or a message is past its limit.
    public static let tooLarge = Code(rawValue: "too_large")
    /// A task's body was asked for when another call had read it, or a part of it.
    public static let bodyAlreadyRead = Code(rawValue: "body_already_read")
    /// A file, the secure store or a handler of the app's failed. See `underlyingError`.
    public static let localError = Code(rawValue: "local_error")
  }
}
