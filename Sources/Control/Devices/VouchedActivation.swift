import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// An attempt to activate an app at `POST vouch`, on the word of an active device and without an access key.
///
/// The new device's id is derived from the voucher's and the public key, so a request that is repeated gives the same
/// device. `VoucherChain` ties its life to the voucher's.
struct VouchedActivation: Sendable {
  /// The most devices that may ever descend from one activation. Those that have ended keep their rows.
  private static let totalDeviceLimit = 1000

  let request: VouchRequest
  let address: IPAddress
  let snapshot: ConfigurationSnapshot
  let control: ControlPlane

  func perform(vouchedForBy row: RegisteredDevice, in transaction: RegistryTransaction) throws -> EnrolmentResponse {
    let settings = try snapshot.registry()
    let app = try request.app.name(of: "app")
    let csr = try request.csr.certificateRequest()
    guard let publicKey = csr.publicKeyDigest else { throw LocalRequestError(400, "The csr's key can't be encoded.") }
    try checkRightToVouch(of: row, in: transaction)
    // An earlier release would admit the new device whatever became of its voucher.
    try transaction.requireAllNodesUpgraded()
    // That may have migrated the row to its user.
    guard var voucher = try transaction.device(row.id), let userID = voucher.userID,
      let owner = try transaction.user(id: userID)
    else { throw LocalRequestError(Termination(.userDisabled, cause: "the user is deleted")) }
    try requireActive(voucher, of: owner, in: transaction)
    try checkReplacedDevice(of: owner, in: transaction)
    if voucher.machine == nil {
      // Without an id for their machine, the two still belong together.
      voucher.machine = RegisteredDevice.newID()
      try transaction.save(voucher)
    }

    let id = derivedText(count: RegisteredDevice.idLength, from: "vouch \(voucher.id) \(publicKey.hex)")
    let earlier = try transaction.device(id)
    var device = earlier ?? transaction.newDevice(id: id, for: owner, ownGroups: voucher.ownGroups, app: app)
    if let earlier {
      // A repeat must give no more than a renewal of the first certificate would.
      guard earlier.app == app, transaction.time <= earlier.activated + settings.certificateLifetime + settings.grace
      else { throw LocalRequestError(409, "That key has been vouched for before, so make a new one.") }
      try control.rateLimits.admitWrite(by: id)
    } else {
      try checkRoom(below: voucher, grace: settings.grace, in: transaction)
      device.voucher = voucher.id
      device.machine = voucher.machine
      device.signedIn = voucher.signedIn
    }
    device.name = request.name?.deviceLabel ?? voucher.name
    device.os = request.os?.deviceLabel ?? voucher.os
    device.appVersion = try request.appVersion?.version(of: "appVersion")
    device.libraryVersion = try request.libraryVersion?.version(of: "libraryVersion")
    device.claims = try request.claims?.validated(under: snapshot)
    try requireActive(device, of: owner, in: transaction)

    let remark = earlier == nil ? "" : ", repeated"
    try transaction.audit(
      "device.activate", by: "device", subject: id,
      detail: "for \(owner.name) with \(app), vouched for by \(voucher.id), from \(address)\(remark)")
    return try transaction.certify(device, for: csr, by: settings.authority, lifetime: settings.certificateLifetime)
  }

  private func checkRightToVouch(of voucher: RegisteredDevice, in transaction: RegistryTransaction) throws {
    guard snapshot.configuration.entitlements[voucher.app]?.mayVouch == true else {
      throw LocalRequestError(
        Termination(.notAllowed, cause: "the administrator has not let this app vouch for others"))
    }
    // Its key may be in a file that is passed around, and no app of ours has asked its user for consent.
    guard try transaction.devicesWithoutClient(among: [voucher.id]).isEmpty else {
      throw LocalRequestError(
        Termination(.notAllowed, cause: "a device that was exported or enrolled by SCEP can't vouch for others"))
    }
  }

  /// Throws unless the device is active, also under the orders that are in force in the cache and not yet in its row.
  private func requireActive(_ row: RegisteredDevice, of owner: RegisteredUser, in transaction: RegistryTransaction)
    throws
  {
    let cached = control.device(row.id)
    let isUserDisabled = try transaction.isDisabled(owner.name) || cached?.isUserDisabled == true
    let device = cached.flatMap { $0.device.state == .active ? nil : $0.device } ?? row
    let status = snapshot.authenticator.status(of: device, user: owner, isUserDisabled: isUserDisabled)
    if let rejection = Termination(status) { throw LocalRequestError(rejection) }
  }

  /// Throws if the new device would take over the store of one that is blocked, locked or to be wiped. That takes an
  /// administrator's key, since the store would never hear the order.
  private func checkReplacedDevice(of owner: RegisteredUser, in transaction: RegistryTransaction) throws {
    guard let id = try request.replaces?.name(of: "replaces") else { return }
    for device in [try transaction.device(id), control.device(id)?.device].compactMap(\.self)
    where device.userID == owner.id && device.state != .active {
      throw LocalRequestError(
        403, "The store's present device is \(device.state.rawValue), so no app can vouch for its replacement.")
    }
  }

  /// Throws if too many devices descend from the activation at the top of the voucher's chain.
  private func checkRoom(below voucher: RegisteredDevice, grace: Int, in transaction: RegistryTransaction) throws {
    let devices = try transaction.devices(onMachineOf: voucher)
    let byID = Dictionary(devices.map { ($0.id, $0) }) { first, _ in first }
    func chain(above device: RegisteredDevice) -> VoucherChain {
      VoucherChain(above: device, grace: grace, at: transaction.time) { byID[$0] }
    }
    let root = chain(above: voucher).root
    let descendants = devices.filter { $0.id != root && chain(above: $0).root == root }
    let liveCount = descendants.count {
      $0.wipe == .none && !$0.hasExpired(grace: grace, hasNoClient: false) && !chain(above: $0).hasEnded
    }
    guard liveCount < VoucherChain.liveDeviceLimit, descendants.count < Self.totalDeviceLimit else {
      throw LocalRequestError(
        409,
        "One activation may lead to \(VoucherChain.liveDeviceLimit) devices at a time, and \(Self.totalDeviceLimit) "
          + "in all. Deactivate one, or use an access key.")
    }
  }
}
