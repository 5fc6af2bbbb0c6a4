package import FoundationEssentials
package import SallyportPolicy

/// A failure that the device itself decides on. The client library turns each into its public error.
package enum DeviceError: DeviceCallError, Equatable {
  // The device's state allows no task.
  case passwordRequired
  case passwordChangeRequired(StorePasswordStatus.ChangeReason)
  case policyNotSaved(reason: String)
  case idleLocked
  case offlineTooLong
  case userDisabled
  case blocked
  case locked
  /// No password opens the store, after a lock or too many wrong ones.
  case needsUnlockKey
  case wiped
  case wipedForWrongPasswords
  case notEntitled(updateURL: String?)
  case signInRequired
  /// The device that vouched for this one is wiped, deactivated or past renewal.
  case voucherEnded
  case certificateRejected
  case noncompliant([RuleViolation])
  case wipedByRule(RuleViolation)

  // The store does not hold what the call needs.
  case notActivated(directory: String)
  case alreadyActivated(directory: String)
  case enrolledOtherwise(directory: String, gateway: URL?, app: String)

  // The gateway's response can't be used.
  case malformedResponse
  case eventTooLarge
  case streamEndedBeforeFirstEvent

  case cancelled

  package var gatewayStatus: Int? { nil }
  package var isGatewayDown: Bool { self == .streamEndedBeforeFirstEvent }
  package var hasReachedPeer: Bool { true }
  package var isUnauthenticated: Bool { self == .certificateRejected }
  package var mayBeRevocation: Bool { false }
}
