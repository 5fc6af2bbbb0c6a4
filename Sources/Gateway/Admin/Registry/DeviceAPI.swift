import SallyportConfiguration
import SallyportPolicy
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

  private static let unknown: CallError = CallError(404, "There is no device with that id.")
  /// Such a device can't renew.
  private static let lifetimeOfExport: Int = 365 * 86400

  static func list(_ call: Call, from gateway: Gateway) throws(CallError) {
    let (user, app, page) = (call.parameter("user"), call.parameter("app"), try call.pageRequest())
    let names = Device.State.allCases.map(\.rawValue).joined(separator: ", ")
    let state = try call.parameter("state", "one of \(names)", parse: Device.State.init)
    let describer = DeviceDescriber(gateway)
    try gateway.registrar().read(answering: call) { registry in
      Page(
        "devices", try registry.devices(user: user, app: app, state: state, page: page).map(describer.entry),
        for: page, id: \.id)
    }
  }

  static func show(_ call: Call, from gateway: Gateway) throws(CallError) {
    let describer = DeviceDescriber(gateway)
    try gateway.registrar().read(answering: call) { [id = call.segments[3]] registry in
      guard let device = try registry.device(id) else { throw unknown }
      return describer.entry(device)
    }
  }

  /// Without an access key, for a device that can only import an identity.
  static func enrol(_ call: Call, from gateway: Gateway) throws(CallError) {
    let (registrar, deployment) = (try gateway.registrar(), gateway.deployment)
    call.read(Request.self) { [actor = call.actor] order throws(CallError) in
      let (user, app, groups) = try (
        order.user.name(of: "user"), order.app.name(of: "app"), (order.groups ?? []).groupNames()
      )
      let (version, lifetime) = try (
        order.appVersion?.version(of: "appVersion"), order.lifetime?.lifetime() ?? lifetimeOfExport
      )
      registrar.write(answering: call) { [csr = order.csr] change in
        var device = Device(newFor: user, groups: groups, app: app, at: change.time)
        device.appVersion = version
        let standing = deployment.authenticator.standing(of: device, isUserDisabled: try change.isDisabled(user))
        if let objection = Ending(standing) {
          throw CallError(409, "The device would be refused: \(objection.cause ?? "").")
        }
        try change.audit("device.enrol", by: actor, subject: device.id, detail: "for \(user) with \(app)")
        return try change.certify(
          device, for: csr.certificateRequest(), by: deployment.registry().authority, lifetime: lifetime)
      }
    }
  }

  static func act(_ call: Call, from gateway: Gateway) throws(CallError) {
    let (id, action, actor) = (call.segments[3], try Device.Action(segment: call.segments[4]), call.actor)
    let describer = DeviceDescriber(gateway)
    try gateway.registrar().give([.device(id, action)], answering: call) { change in
      guard let device = try change.device(id) else { throw unknown }
      return describer.entry(try change.apply(action, to: device, by: actor))
    }
  }

  static func issueUnlockKey(_ call: Call, from gateway: Gateway) throws(CallError) {
    let (id, actor, lifetime) = (call.segments[3], call.actor, try gateway.deployment.registry().keyLifetime)
    try gateway.registrar().write(answering: call) { change in
      guard let device = try change.device(id) else { throw unknown }
      guard device.isLocked, device.wipe == .none else {
        throw CallError(409, "The device is not locked, or is wiped.")
      }
      try change.audit("device.unlock-key", by: actor, subject: id, detail: "of \(device.user)")
      let key = try change.issueUnlockKey(for: id, lifetime: lifetime)
      return UnlockKey(unlockKey: key.text, expires: Timestamp(unixTime: change.time + lifetime))
    }
  }
}

extension Device.Action {
  init(segment: String) throws(CallError) {
    guard let action = Device.Action(rawValue: segment) else {
      throw CallError(404, "The actions are block, unblock, lock and wipe.")
    }
    self = action
  }
}
