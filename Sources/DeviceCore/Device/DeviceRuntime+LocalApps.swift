package import SallyportDeviceProtocol

// What a device does for, and at the word of, the other apps on its machine.

extension DeviceRuntime {
  /// The device's certificate and key, from its first unlock until it is locked by its user.
  package var enrolment: DeviceEnrolment? { enrolmentManager?.enrolment }

  /// Does what `unlock` does, with work that blocks and opens the store without its password.
  package func unlock(by unlockStore: @escaping @Sendable () throws -> Void) async throws {
    if currentState() == .wiped { try requireAuthorized() }
    try await open(by: unlockStore, unlockKey: nil)
  }

  /// Locks the device as if it had gone unused, because the delegate that unlocked it has been locked.
  package func lockWithDelegate() {
    machine.delegateLocked()
    enforceState()
  }

  /// Has the gateway activate another app on this device's word.
  package func vouch(for request: VouchRequest) async throws -> EnrolmentResponse {
    try await authorize()
    return try await transport.call(.vouch, with: request, returning: EnrolmentResponse.self)
  }
}
