import FoundationEssentials
import SallyportClient
import SallyportCrypto
import SallyportDeviceProtocol

/// What a simulation's administrator lets apps do for each other.
struct SimulatedLocalApps {
  var services: [LocalService] = []
  var vouchers: Set<String> = []
  var delegates: [String] = []
  /// The apps that the user is entitled to, beyond those that have a device or a role.
  var otherApps: Set<String> = []

  var isOn: Bool { !services.isEmpty || !vouchers.isEmpty || !delegates.isEmpty }
}

extension SimulatedRegistry {
  /// How long a certificate counts between apps: for good, since the simulation's clock can be anywhere.
  private static let grace = Int(Int32.max) * 100

  var localAppsView: LocalAppsView? {
    let local = settings.localApps
    guard local.isOn, let authority = try? authority.leaf.pem() else { return nil }
    let named = local.otherApps.union(local.vouchers).union(
      local.delegates + local.services.map(\.app) + devices.map(\.app))
    let apps = named.subtracting(settings.withdrawnApps).sorted().map { id in
      let services = local.services.filter { $0.app == id }.map {
        LocalAppsView.Service(id: $0.id, version: $0.version)
      }
      return LocalAppsView.App(id: id, mayVouch: local.vouchers.contains(id), services: services)
    }
    return LocalAppsView(
      apps: apps, delegates: local.delegates.filter { !settings.withdrawnApps.contains($0) }, authorities: [authority],
      grace: Self.grace)
  }

  mutating func vouch(_ request: VouchRequest, by voucher: Device) throws -> EnrolmentResponse {
    try requireActive(voucher)
    guard settings.localApps.vouchers.contains(voucher.app) else {
      throw Self.refusal(.refused, "This app may not vouch for others.")
    }
    let device = try addDevice(of: voucher.user, for: request.app, claiming: request.claims)
    change(device) { $0.voucher = voucher.id }
    return try certify(device, for: request.csr)
  }

  func hasVoucherEnded(of device: Device) -> Bool {
    guard let voucher = devices.first(where: { $0.id == device.voucher }) else { return false }
    return voucher.isWiped || hasVoucherEnded(of: voucher)
  }
}
