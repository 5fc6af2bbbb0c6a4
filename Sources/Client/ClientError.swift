public import FoundationEssentials
import SallyportDeviceCore
import SallyportMetrics
import SallyportTransport
import SallyportWire

/// The reason why a task, or a call to the gateway, failed.
public struct ClientError: LocalizedError, Equatable, Sendable, CustomStringConvertible {
  /// The kind of failure, for a program.
  public let code: Code
  /// A message for a person. It may quote a peer.
  public let description: String
  /// The URL that failed, after any redirects and without a user and password. It is nil unless a request failed.
  public internal(set) var url: URL?
  /// The error behind this one, such as a `POSIXError` or a `SecureStoreError`, if there is one.
  public internal(set) var underlyingError: (any Error)?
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
  /// Whether a connection towards the gateway was made, and failed after that.
  var wasConnected = false

  /// The same as `description`, which makes it the error's `localizedDescription`.
  public var errorDescription: String? { description }

  /// Makes an error, such as for a `Responder` to throw, or for a test of how an app shows it.
  public init(
    _ code: Code, _ description: String, url: URL? = nil, underlyingError: (any Error)? = nil, gatewayID: String? = nil,
    gatewayStatus: Int? = nil, needsSignIn: Bool = false
  ) {
    self.code = code
    self.description = description
    self.url = url
    self.underlyingError = underlyingError
    self.gatewayID = gatewayID
    self.gatewayStatus = gatewayStatus
    self.needsSignIn = needsSignIn
  }

  /// Whether two errors are the same failure. `url` and `underlyingError` don't count.
  public static func == (left: ClientError, right: ClientError) -> Bool {
    left.code == right.code && left.description == right.description && left.gatewayID == right.gatewayID
      && left.gatewayStatus == right.gatewayStatus && left.needsSignIn == right.needsSignIn
  }

  /// The description for the user of a command, with the command that helps where there is one.
  package var descriptionForCommands: String {
    if code == .passwordChangeRequired { return "\(description); run `sallyport store password`" }
    return needsSignIn ? "\(description); run `sallyport login`" : description
  }

  /// Whether the server or the gateway could not be reached, or broke off. A refusal and a failure of TLS are no outage.
  var isOutage: Bool {
    switch Outcome(rawValue: code.rawValue) {
    case .dnsError, .dnsTimeout, .connectionRefused, .connectionTimeout, .connectionLimitReached,
      .destinationIPUnroutable, .connectionTerminated, .httpResponseTimeout, .httpResponseIncomplete, .overloaded,
      .shutdown:
      true
    default: code == .gatewayUnreachable
    }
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
    default: self.init(.localError, "\(error)", underlyingError: error)
    }
  }
}
