import SallyportClient

/// Returns what to tell the user about a failure.
func sentence(for error: any Error) -> String {
  guard let error = error as? ClientError else { return "That has failed: \(error)" }
  // Escaped, so that another app can't send commands to the terminal.
  if let refusal = error.underlyingError as? ServiceError {
    return "The other app says: \(refusal.message.debugDescription)"
  }
  return switch error.code {
  case .providerMissing: "The other app is not running. Start it, and try again."
  case .providerLocked: "The other app is locked. Unlock it, and try again."
  case .providerDied: "The other app stopped before it had answered."
  case .providerBusy: "The other app is busy. Try again in a moment."
  case .timedOut: "The other app has not answered in time."
  case .serviceFailed: "The other app has failed, and has not said why."
  case .tooLarge: "The file is too large for the other app."
  case .notEntitled: "Your administrator does not allow that."
  case .consentDenied: "The activation was declined in the other app."
  case .delegateUnavailable: "No other app can unlock this one now. Type: unlock PASSWORD"
  case .brokerUnavailable: "This app can't reach the other apps: \(error)"
  default: "That has failed: \(error.description.debugDescription)"
  }
}

/// Returns what to tell the user when the device has reached a state.
func sentence(for state: Device.State, byDelegate: Bool) -> String {
  switch state {
  case .authorized: byDelegate ? "Another app has unlocked this one." : "The app is unlocked."
  case .passwordRequired, .idleLocked: "The app is locked. Type: unlock [PASSWORD]"
  default: "The app can't be used, since its state is \(state.rawValue)."
  }
}
