import SallyportDeviceCore
import SallyportTransport
import SallyportWire

/// The reason why a task, or a call to the gateway, failed.
public struct ClientError: Error, Equatable, Sendable, CustomStringConvertible {
  /// The kind of failure, which is also the `outcome` of the task's record. When the gateway refuses, it is the
  /// gateway's outcome, whether or not it has a name here.
  public struct Code: RawRepresentable, Hashable, Sendable {
    public let rawValue: String

    public init(rawValue: String) {
      self.rawValue = rawValue
    }

    public static let cancelled = Code(rawValue: "cancelled")
    public static let timedOut = Code(rawValue: "timed_out")
    /// The URL, a header, a certificate or a setting can't be used.
    public static let badRequest = Code(rawValue: "bad_request")
    public static let headTooLarge = Code(rawValue: "head_too_large")
    public static let gatewayUnreachable = Code(rawValue: "gateway_unreachable")
    public static let gatewayUntrusted = Code(rawValue: "gateway_untrusted")
    /// One of the gateway's own endpoints refused, as for a wrong access key.
    public static let refused = Code(rawValue: "refused")
    public static let unauthenticated = Code(rawValue: "unauthenticated")
    public static let notAllowed = Code(rawValue: "not_allowed")
    /// The gateway revoked the task's permission while it waited for its response.
    public static let revoked = Code(rawValue: "revoked")
    public static let notActivated = Code(rawValue: "not_activated")
    public static let passwordRequired = Code(rawValue: "password_required")
    public static let offlineTooLong = Code(rawValue: "offline_too_long")
    public static let deviceBlocked = Code(rawValue: "device_blocked")
    public static let deviceLocked = Code(rawValue: "device_locked")
    public static let deviceWiped = Code(rawValue: "device_wiped")
    public static let userDisabled = Code(rawValue: "user_disabled")
    public static let notEntitled = Code(rawValue: "not_entitled")
    public static let plaintextRefused = Code(rawValue: "plaintext_refused")
    public static let dnsError = Code(rawValue: "dns_error")
    public static let connectionRefused = Code(rawValue: "connection_refused")
    public static let connectionTimeout = Code(rawValue: "connection_timeout")
    public static let connectionTerminated = Code(rawValue: "connection_terminated")
    public static let tlsCertificateError = Code(rawValue: "tls_certificate_error")
    public static let tlsProtocolBlocked = Code(rawValue: "tls_protocol_blocked")
    public static let tlsProtocolError = Code(rawValue: "tls_protocol_error")
    public static let httpProtocolError = Code(rawValue: "http_protocol_error")
    public static let tooManyRedirects = Code(rawValue: "too_many_redirects")
    /// The cache policy forbids asking the server.
    public static let notCached = Code(rawValue: "not_cached")
    public static let tooLarge = Code(rawValue: "too_large")
    /// A file, the secure store or a handler of the app's failed.
    public static let localError = Code(rawValue: "local_error")
  }

  public let code: Code
  /// A message for a person. It may quote a peer.
  public let description: String
  /// The `Sallyport-Id` under which the gateway has logged its refusal.
  public internal(set) var gatewayID: String?
  /// The HTTP status with which the gateway refused.
  public internal(set) var gatewayStatus: Int?
  /// Whether the cause is that the user must sign in again. The code is then `notEntitled`.
  public internal(set) var needsSignIn = false
  /// Whether the peer has not acted on the request, so that even one that is not idempotent may be sent again.
  var isUnprocessed = false
  /// Whether the connection has died in silence, which says nothing about the request.
  var isPeerLost = false

  package init(_ code: Code, _ description: String) {
    self.code = code
    self.description = description
  }

  /// The description for the user of a command, with the command that helps where there is one.
  package var descriptionForCommands: String {
    needsSignIn ? "\(description); run `sallyport login`" : description
  }

  package static let cancelled = ClientError(.cancelled, "the task was cancelled")

  init(_ failure: StreamFailure) {
    switch failure {
    case .reset, .evicted, .revoked: self.init(.connectionTerminated, "the connection was reset")
    case .peerLost: self.init(.connectionTerminated, "the other end has stopped answering")
    case .closedEarly, .unprocessed:
      self.init(.connectionTerminated, "the connection closed before the response was whole")
    case .requiresHTTP1: self.init(.connectionTerminated, "the server requires HTTP/1.1")
    case .malformed(let error): self.init(.httpProtocolError, "the response \(error.rawValue)")
    case .tls(let detail): self.init(.tlsProtocolError, "TLS failed: \(detail)")
    }
    isUnprocessed = failure.isUnprocessed
    isPeerLost = failure == .peerLost
  }

  package init(wrapping error: any Error) {
    switch error {
    case let error as ClientError: self = error
    case let error as DeviceError: self.init(error)
    case is CancellationError: self = .cancelled
    default: self.init(.localError, "\(error)")
    }
  }
}
