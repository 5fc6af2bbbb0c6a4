import SallyportClient
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportPolicy

/// The one machine on which all the devices of a simulation run.
final class SimulatedMachine: MachineInspector {
  var sharesDebugger = false
  fileprivate var state = DeviceClaims(osId: "debian", osVersion: "12")

  func claims() -> DeviceClaims { state }
}

extension SimulatedGateway {
  var inspector: any MachineInspector { machine }

  func changeMachine(_ change: (inout DeviceClaims) -> Void) async {
    change(&machine.state)
    await synchronize()
  }
}

extension SimulatedRegistry {
  /// Returns the rules that a device with these claims breaks.
  func violations(of claims: DeviceClaims?) -> [RuleViolation] {
    claims.flatMap { settings.compliance?.violations(of: $0) } ?? []
  }

  func complianceView(of device: Device) -> ComplianceView? {
    settings.compliance.map {
      ComplianceView(policy: $0, claims: device.claims.map($0.recorded), violations: violations(of: device.claims))
    }
  }

  /// Takes the claims that a device has made, and returns the device as it is then.
  mutating func record(_ claims: DeviceClaims, of device: Device) -> Device {
    let isWiped = violations(of: claims).wiping != nil
    change(device) {
      $0.claims = claims
      if isWiped { $0.isWiped = true }
    }
    return devices.first { $0.id == device.id } ?? device
  }
}
