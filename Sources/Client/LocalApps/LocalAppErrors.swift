import SallyportBroker
import SallyportCrypto
import SallyportSecureStore

extension ClientError.Code {
  /// The other app is not running, or does not offer what was asked for.
  public static let providerMissing = ClientError.Code(rawValue: "provider_missing")
  /// The other app is locked, or its gateway refuses it.
  public static let providerLocked = ClientError.Code(rawValue: "provider_locked")
  /// The other app has ended, or broken off, before its answer was whole.
  public static let providerDied = ClientError.Code(rawValue: "provider_died")
  /// The other app is serving as many requests as it can, or is suspended.
  public static let providerBusy = ClientError.Code(rawValue: "provider_busy")
  /// The other app could not do what was asked. If it has said why, `underlyingError` is its `ServiceError`.
  public static let serviceFailed = ClientError.Code(rawValue: "service_failed")
  /// The user has not let the other app vouch for this one.
  public static let consentDenied = ClientError.Code(rawValue: "consent_denied")
  /// No authentication delegate of this app is running and unlocked.
  public static let delegateUnavailable = ClientError.Code(rawValue: "delegate_unavailable")
  /// The broker's folder can't be used, or is open to other users.
  public static let brokerUnavailable = ClientError.Code(rawValue: "broker_unavailable")
}

extension ClientError {
  /// The gateway's outcomes that another app may pass on. Any other could be taken for this device's own state.
  private static let relayedCodes: Set<Code> = [.notEntitled, .gatewayUnreachable, .registryUnavailable]

  /// Describes the failure of a request to another app. `peer` is what a message calls that app.
  init(asking peer: String, _ error: any Error) {
    switch error {
    case let refusal as BrokerRefusal: self.init(refusal, by: peer)
    case BrokerError.unusable(let reason): self.init(.brokerUnavailable, reason)
    case BrokerError.foreignUser: self.init(.brokerUnavailable, "another user's process listens in the broker's folder")
    case BrokerError.busy: self.init(BrokerRefusal(.busy), by: peer)
    case BrokerError.closed: self.init(.providerDied, "\(peer) has ended, or broken off, before its answer was whole")
    case BrokerError.timedOut: self.init(.timedOut, "\(peer) has not answered in time")
    case BrokerError.tooLarge: self.init(.tooLarge, "a message to or from \(peer) is too large")
    case BrokerError.malformed, is CryptoError: self.init(.serviceFailed, "the answer of \(peer) can't be read")
    default: self.init(wrapping: error)
    }
  }

  private init(_ refusal: BrokerRefusal, by peer: String) {
    let detail = refusal.message.map { ": \($0)" } ?? ""
    switch refusal.reason {
    case .locked: self.init(.providerLocked, "\(peer) is locked\(detail)")
    case .notOffered: self.init(.providerMissing, "\(peer) does not offer this")
    case .notEntitled: self.init(.notEntitled, "\(peer) has refused\(detail)")
    case .busy: self.init(.providerBusy, "\(peer) is busy with other requests")
    case .tooLarge: self.init(.tooLarge, "the request is too large for \(peer)\(detail)")
    case .malformed: self.init(.serviceFailed, "\(peer) can't read the request")
    case .declined: self.init(.consentDenied, "the user has not let \(peer) vouch for this one")
    case .gateway:
      let code = refusal.code.map(Code.init).flatMap { Self.relayedCodes.contains($0) ? $0 : nil }
      self.init(code ?? .refused, "\(peer) could not vouch for this one\(detail)")
    case .failed:
      let cause = refusal.code.map { ServiceError(code: $0, message: refusal.message ?? "") }
      self.init(.serviceFailed, "\(peer) has failed\(detail)", underlyingError: cause)
    }
  }
}

extension BrokerRefusal {
  /// Returns what to tell a caller about a failure. The text of an unknown error stays in this app, since it may be private.
  init(explaining error: any Error) {
    switch error {
    case let refusal as BrokerRefusal: self = refusal
    case let error as ServiceError: self.init(.failed, code: error.code, message: error.message)
    case let error as SecureStoreError where error.kind == .locked || error.kind == .wiped: self.init(.locked)
    case let error as SecureStoreError where error.kind == .diskFull: self.init(.failed, message: "its disk is full")
    case BrokerError.tooLarge: self.init(.tooLarge)
    case BrokerError.malformed: self.init(.malformed)
    default: self.init(.failed)
    }
  }
}
