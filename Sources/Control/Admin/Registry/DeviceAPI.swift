import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `/api/v1/devices`: lists and enrols devices, and blocks, locks or wipes them.
enum DeviceAPI {
  private struct EnrolRequest: Decodable {
    let user: String
    let groups: [String]?
    let app: String
    let appVersion: String?
    let csr: String
    let lifetime: Int?
    let name: String?
  }

  private struct UnlockKey: Encodable, Sendable {
    let unlockKey: String
    let expires: Timestamp
  }

  /// The most machines that a list may be filtered by.
  private static let machineLimit = 100
  static let noSuchDevice = LocalRequestError(404, "There is no device with that id.")

  static func list(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let user = request.parameter("user")
    let app = request.parameter("app")
    let page = try request.pageRequest()
    let names = RegisteredDevice.State.allCases.map(\.rawValue).joined(separator: ", ")
    let state = try request.parameter("state", "one of \(names)", parse: RegisteredDevice.State.init)
    let isExpiring = try request.parameter("expiring", "true or false", parse: Bool.init) ?? false
    let expiringAt = isExpiring ? Instant.unixTime : nil
    let machines = request.parameter("machine")?.split(separator: ",", omittingEmptySubsequences: false) ?? []
    guard machines.count <= machineLimit else {
      throw LocalRequestError(400, "Give at most \(machineLimit) machines.")
    }
    let describer = DeviceDescriber(of: gateway)
    try gateway.registryWriter().read(respondingTo: request) { registry in
      let devices = try registry.devices(
        user: user, app: app, state: state, expiringAt: expiringAt, machines: machines.map(String.init), page: page)
      return Page("devices", try describer.entries(devices, in: registry), for: page, id: \.id)
    }
  }

  static func show(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let describer = DeviceDescriber(of: gateway)
    try gateway.registryWriter().read(respondingTo: request) { [id = request.segments[3]] registry in
      guard let device = try registry.device(id) else { throw noSuchDevice }
      return try describer.entries([device], in: registry)[0]
    }
  }

  /// Enrols a device without an access key, for one that can only import an identity.
  static func enrol(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let registryWriter = try gateway.registryWriter()
    let snapshot = gateway.snapshot
    request.read(EnrolRequest.self) { [actor = request.actor] body throws(LocalRequestError) in
      let user = try body.user.name(of: "user")
      let app = try body.app.name(of: "app")
      let groups = try (body.groups ?? []).groupNames()
      let version = try body.appVersion?.version(of: "appVersion")
      let name = body.name?.deviceLabel
      let lifetime = try body.lifetime?.validatedLifetime() ?? RegisteredDevice.exportLifetime
      registryWriter.write(respondingTo: request) { [csr = body.csr] transaction in
        // Making the user would enable the name of one who was deleted.
        let isDisabled = try transaction.isDisabled(user)
        let owner = try transaction.users(creatingMissing: [user])[0]
        var device = transaction.newDevice(id: RegisteredDevice.newID(), for: owner, ownGroups: groups, app: app)
        device.name = name
        device.appVersion = version
        let status = snapshot.authenticator.status(of: device, user: owner, isUserDisabled: isDisabled)
        if let rejection = Termination(status) {
          throw LocalRequestError(409, "The device would be refused: \(rejection.cause ?? "").")
        }
        try transaction.audit("device.enrol", by: actor, subject: device.id, detail: "for \(owner.name) with \(app)")
        return try transaction.certify(
          device, for: csr.certificateRequest(), by: snapshot.registry().authority, lifetime: lifetime)
      }
    }
  }

  /// Sends what `device export` needs for an Apple profile, beside the identity.
  static func showRelaySettings(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let configuration = gateway.snapshot.configuration
    let named = configuration.credential.leaf.preferredHost.map { Endpoint($0, port: gateway.address.port) }
    guard let endpoint = configuration.publicURL?.server ?? named else {
      throw LocalRequestError(ProfileError(description: "public_url is not set, and tls.certificate names no host"))
    }
    do throws(ProfileError) {
      request.respond(json: try RelaySettings(of: configuration, gateway: endpoint))
    } catch {
      throw LocalRequestError(error)
    }
  }

  static func act(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let id = request.segments[3]
    let action = try RegisteredDevice.Action(segment: request.segments[4])
    let actor = request.actor
    let describer = DeviceDescriber(of: gateway)
    try gateway.registryWriter().perform([.device(id, action)], respondingTo: request) { transaction in
      guard let device = try transaction.device(id) else { throw noSuchDevice }
      return try describer.entries([transaction.apply(action, to: device, by: actor)], in: transaction)[0]
    }
  }

  /// Gives an order to a device and to its user's other devices on the same machine.
  static func actOnMachine(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let id = request.segments[3]
    let action = try RegisteredDevice.Action(segment: request.segments[5])
    let actor = request.actor
    let ids = gateway.control.registryCache.deviceIDs(onMachineOf: id)
    let describer = DeviceDescriber(of: gateway)
    try gateway.registryWriter().perform(ids.map { .device($0, action) }, respondingTo: request) { transaction in
      guard let device = try transaction.device(id) else { throw noSuchDevice }
      let changed = try transaction.devices(onMachineOf: device).map {
        try transaction.apply(action, to: $0, by: actor)
      }
      return ["devices": try describer.entries(changed, in: transaction)]
    }
  }

  static func issueUnlockKey(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let id = request.segments[3]
    let actor = request.actor
    let settings = try gateway.snapshot.registry()
    let lifetime = settings.keyLifetime
    let allowsRecovery = settings.storePassword?.allowsRecovery == true
    try gateway.registryWriter().write(respondingTo: request) { transaction in
      guard let device = try transaction.device(id) else { throw noSuchDevice }
      guard device.isLocked || allowsRecovery, device.wipe == .none else {
        throw LocalRequestError(409, "The device is not locked, or is wiped.")
      }
      try transaction.audit("device.unlock-key", by: actor, subject: id, detail: "of \(device.user)")
      let key = try transaction.issueUnlockKey(for: id, lifetime: lifetime)
      return UnlockKey(unlockKey: key.text, expires: Timestamp(unixTime: transaction.time + lifetime))
    }
  }

  /// Makes a device's user choose a new password before they can go on.
  static func expirePassword(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let id = request.segments[3]
    let actor = request.actor
    let describer = DeviceDescriber(of: gateway)
    try gateway.registryWriter().write(respondingTo: request) { transaction in
      guard var device = try transaction.device(id) else { throw noSuchDevice }
      guard describer.canExpirePassword(of: device) else {
        throw LocalRequestError(
          409, "That needs registry.store_password with a password, and a device of our library that is not wiped.")
      }
      device.passwordChangeOrder = max(transaction.time, (device.passwordChangeOrder ?? 0) + 1)
      try transaction.save(device)
      try transaction.audit("device.expire-password", by: actor, subject: id, detail: "of \(device.user)")
      return try describer.entries([device], in: transaction)[0]
    }
  }
}

extension RegisteredDevice.Action {
  init(segment: String) throws(LocalRequestError) {
    guard let action = RegisteredDevice.Action(rawValue: segment) else {
      throw LocalRequestError(404, "The actions are block, unblock, lock and wipe.")
    }
    self = action
  }
}

extension RegisteredDevice {
  /// The default lifetime of an exported identity, in seconds. Such a device can't renew its certificate.
  static let exportLifetime = 365 * 86400
}
