import FoundationEssentials
import SallyportDeviceCore
import SallyportPolicy
import SallyportSecureStore

extension ClientError {
  init(_ error: DeviceError) {
    switch error {
    case .passwordRequired: self.init(.passwordRequired, "the device has not been unlocked")
    case .passwordChangeRequired(let reason): self.init(.passwordChangeRequired, reason.sentence)
    case .policyNotSaved(let reason):
      self.init(.deviceBlocked, "the store must take the administrator's password policy first, and can't: \(reason)")
    case .idleLocked: self.init(.passwordRequired, "the device has locked itself after going unused")
    case .offlineTooLong: self.init(.offlineTooLong, "the device has been offline too long, and must reach its gateway")
    case .userDisabled: self.init(.userDisabled, "the user's account is disabled")
    case .blocked: self.init(.deviceBlocked, "an administrator has blocked this device")
    case .locked: self.init(.deviceLocked, "an administrator has locked this device, and can issue an unlock key")
    case .needsUnlockKey:
      self.init(
        .deviceLocked,
        "this device is locked, by an administrator or after too many wrong passwords; they can issue an unlock key")
    case .wipedForWrongPasswords: self.init(.deviceWiped, "too many wrong passwords have wiped this device")
    case .wiped: self.init(.deviceWiped, "its user or an administrator has wiped this device")
    case .noncompliant(let violations): self.init(.deviceBlocked, "the device is not compliant: \(violations.summary)")
    case .wipedByRule(let violation):
      self.init(.deviceWiped, "a compliance rule has wiped this device: \([violation].summary)")
    case .notEntitled(let url?): self.init(.notEntitled, "this version may not be used; see \(url)")
    case .notEntitled(nil): self.init(.notEntitled, "the user may not use this app, or this version of it")
    case .signInRequired:
      self.init(.notEntitled, "the user must sign in again")
      needsSignIn = true
    case .voucherEnded:
      self.init(.notEntitled, "the app that vouched for this one has ended; activate it again, which keeps its files")
    case .certificateRejected:
      self.init(.unauthenticated, "the gateway no longer takes this device's certificate; activate it again")
    case .notActivated(let directory): self.init(.notActivated, "the store at \(directory) is not activated")
    case .alreadyActivated(let directory):
      self.init(.alreadyActivated, "the store at \(directory) is activated already")
    case .enrolledOtherwise(let directory, let gateway, let app):
      let place = gateway?.absoluteString ?? "another gateway"
      self.init(.alreadyActivated, "the store at \(directory) is enrolled at \(place), as the app \(app)")
    case .malformedResponse: self.init(.httpProtocolError, "the gateway's answer can't be read")
    case .eventTooLarge: self.init(.tooLarge, "an event from the gateway is too large")
    case .streamEndedBeforeFirstEvent:
      self.init(.gatewayUnreachable, "the gateway ended the stream of events before the first")
    case .cancelled: self = .cancelled
    }
  }
}

extension StorePasswordStatus.ChangeReason {
  fileprivate var sentence: String {
    switch self {
    case .missing: "the administrator now demands a password, and the store has none"
    case .tooShort: "the password is shorter than the administrator allows, and must be changed"
    case .ordered: "an administrator has expired the password, and it must be changed"
    case .tooOld: "the password is older than the administrator allows, and must be changed"
    }
  }
}

extension ClientError: DeviceCallError {
  package var isGatewayDown: Bool { code == .gatewayUnreachable || code == .registryUnavailable }
  package var hasReachedPeer: Bool { gatewayStatus != nil || wasConnected }
  package var isUnauthenticated: Bool { code == .unauthenticated }

  package var mayBeRevocation: Bool {
    code == .connectionTerminated || code == .revoked || (code == .deviceWiped && gatewayStatus != nil)
  }
}

/// Runs a call into `DeviceCore`, and rethrows a `DeviceError`, or a password policy's refusal, as a `ClientError`.
/// Other errors pass unchanged.
@NetworkActor func mapDeviceError<Value: Sendable>(_ body: @NetworkActor () async throws -> Value) async throws -> Value
{
  do {
    return try await body()
  } catch let error as DeviceError {
    throw ClientError(error)
  } catch let error as SecureStoreError where [.passwordRefused, .notRecoverable].contains(error.policyCause) {
    let code: ClientError.Code = error.policyCause == .passwordRefused ? .passwordRefused : .refused
    throw ClientError(code, error.description, underlyingError: error)
  }
}
