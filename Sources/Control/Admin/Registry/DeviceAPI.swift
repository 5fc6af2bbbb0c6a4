import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `/api/v1/devices`.
enum DeviceAPI {
  private struct Request: Decodable {
    let user: String
    let groups: [String]?
    let app: String
    let appVersion: String?
    let csr: String
    let lifetime: Int?
  }

  private struct UnlockKey: Encodable, Sendable {
    let unlockKey: String
    let expires: Timestamp
  }

  private static let unknown = LocalRequestError(404, "There is no device with that id.")
  /// Such a device can't renew.
  private static let lifetimeOfExport = 365 * 86400

  static func list(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let user = call.parameter("user")
    let app = call.parameter("app")
    let page = try call.pageRequest()
    let names = RegisteredDevice.State.allCases.map(\.rawValue).joined(separator: ", ")
    let state = try call.parameter("state", "one of \(names)", parse: RegisteredDevice.State.init)
    let describer = DeviceDescriber(gateway)
    try gateway.registryWriter().read(answering: call) { registry in
      Page(
        "devices", try registry.devices(user: user, app: app, state: state, page: page).map(describer.entry),
        for: page, id: \.id)
    }
  }

  static func show(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let describer = DeviceDescriber(gateway)
    try gateway.registryWriter().read(answering: call) { [id = call.segments[3]] registry in
      guard let device = try registry.device(id) else { throw unknown }
      return describer.entry(device)
    }
  }

  /// Without an access key, for a device that can only import an identity.
  static func enrol(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let registryWriter = try gateway.registryWriter()
    let snapshot = gateway.snapshot
    call.read(Request.self) { [actor = call.actor] order throws(LocalRequestError) in
      let user = try order.user.name(of: "user")
      let app = try order.app.name(of: "app")
      let groups = try (order.groups ?? []).groupNames()
      let version = try order.appVersion?.version(of: "appVersion")
      let lifetime = try order.lifetime?.lifetime() ?? lifetimeOfExport
      registryWriter.write(answering: call) { [csr = order.csr] change in
        var device = RegisteredDevice(newFor: user, groups: groups, app: app, at: change.time)
        device.appVersion = version
        let standing = snapshot.authenticator.status(of: device, isUserDisabled: try change.isDisabled(user))
        if let objection = Termination(standing) {
          throw LocalRequestError(409, "The device would be refused: \(objection.cause ?? "").")
        }
        try change.audit("device.enrol", by: actor, subject: device.id, detail: "for \(user) with \(app)")
        return try change.certify(
          device, for: csr.certificateRequest(), by: snapshot.registry().authority, lifetime: lifetime)
      }
    }
  }

  static func act(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let id = call.segments[3]
    let action = try RegisteredDevice.Action(segment: call.segments[4])
    let actor = call.actor
    let describer = DeviceDescriber(gateway)
    try gateway.registryWriter().give([.device(id, action)], answering: call) { change in
      guard let device = try change.device(id) else { throw unknown }
      return describer.entry(try change.apply(action, to: device, by: actor))
    }
  }

  static func issueUnlockKey(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let id = call.segments[3]
    let actor = call.actor
    let lifetime = try gateway.snapshot.registry().keyLifetime
    try gateway.registryWriter().write(answering: call) { change in
      guard let device = try change.device(id) else { throw unknown }
      guard device.isLocked, device.wipe == .none else {
        throw LocalRequestError(409, "The device is not locked, or is wiped.")
      }
      try change.audit("device.unlock-key", by: actor, subject: id, detail: "of \(device.user)")
      let key = try change.issueUnlockKey(for: id, lifetime: lifetime)
      return UnlockKey(unlockKey: key.text, expires: Timestamp(unixTime: change.time + lifetime))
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
