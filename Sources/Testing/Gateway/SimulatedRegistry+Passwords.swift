import SallyportClient
import SallyportDeviceProtocol
import SallyportPolicy

// The password policy, and the endpoints for a device whose store is closed.

extension SimulatedRegistry {
  func passwordPolicy(of device: Device) -> StorePasswordPolicy? {
    var policy = settings.passwordPolicy
    policy?.changeOrder = device.passwordChangeOrder
    return policy
  }

  mutating func recover(_ request: RecoveryRequest) throws(ClientError) -> RecoveryResponse {
    let (found, escrow) = try device(request.device, secret: request.secret)
    guard Self.matches(typed: request.unlockKey, Simulation.unlockKey) else { throw Self.wrongUnlockKey }
    var device = found
    device.isLocked = false
    if state(of: device) != .notEntitled { try requireActive(device) }
    guard !request.forgotPassword || settings.passwordPolicy?.allowsRecovery == true else {
      throw Self.refusal(.refused, "The administrator does not allow the recovery of a password.")
    }
    change(device) { $0.isLocked = false }
    return RecoveryResponse(
      lockPart: escrow.lockPart, recoveryPart: escrow.recoveryPart, policy: passwordPolicy(of: device))
  }

  mutating func lockout(_ report: LockoutReport) throws(ClientError) -> LockoutResponse {
    let device = try device(report.device, secret: report.secret).0
    change(device) {
      $0.isLocked = true
      $0.isWiped = $0.isWiped || report.isWiped
    }
    return LockoutResponse(mustWipe: device.isWiped)
  }

  static let wrongUnlockKey = refusal(.refused, "That is not an unlock key that this device can use.")

  private func device(_ id: String, secret: String) throws(ClientError) -> (Device, KeyEscrow) {
    guard let device = devices.first(where: { $0.id == id }), let escrow = device.escrow, escrow.secret == secret else {
      throw Self.wrongUnlockKey
    }
    return (device, escrow)
  }
}
