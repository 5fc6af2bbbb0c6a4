import SallyportPolicy
import SallyportRegistry

/// `/api/v1/users`. A user is a name that credentials carry, so there is none to create or to be missing.
enum UserAPI {
  private struct Membership: Decodable {
    let groups: [String]
  }

  /// The counts show whether any credential has the name.
  private struct Effect: Encodable, Sendable {
    let user: String
    let devices: Int
    let accessKeys: Int
  }

  static func listDisabled(_ call: Call, from gateway: Gateway) throws(CallError) {
    let page = try call.pageRequest()
    try gateway.registrar().read(answering: call) {
      Page("users", try $0.disabledUsers(page: page), for: page, id: \.self)
    }
  }

  static func disable(_ call: Call, from gateway: Gateway) throws(CallError) {
    try setDisabled(true, call, gateway)
  }

  static func enable(_ call: Call, from gateway: Gateway) throws(CallError) {
    try setDisabled(false, call, gateway)
  }

  /// For all of the user's devices and unused keys.
  static func setGroups(_ call: Call, from gateway: Gateway) throws(CallError) {
    let (registrar, user, actor) = try (gateway.registrar(), call.segments[3].name(of: "user"), call.actor)
    call.read(Membership.self, upTo: 512 << 10) { membership throws(CallError) in
      let groups = try membership.groups.groupNames()
      registrar.write(answering: call) { change in
        let spellings = try spellings(of: user, toBeGiven: groups, in: change)
        let devices = try spellings.flatMap(change.devices(of:))
        for var device in devices {
          device.groups = groups
          try change.save(device)
        }
        try change.audit("user.groups", by: actor, subject: user, detail: "\(groups)")
        let keyCounts = try spellings.map { try change.setGroups(groups, ofAccessKeysOf: $0) }
        return Effect(user: user, devices: devices.count, accessKeys: keyCounts.reduce(0, +))
      }
    }
  }

  static func actOnDevices(_ call: Call, from gateway: Gateway) throws(CallError) {
    let (user, action, actor) = try (
      call.segments[3].name(of: "user"), Device.Action(segment: call.segments[5]), call.actor
    )
    let ids = gateway.shared.roster.deviceIDs(of: user)
    let describer = DeviceDescriber(gateway)
    try gateway.registrar().give(ids.map { .device($0, action) }, answering: call) { change in
      let devices = try change.spellings(of: user).flatMap(change.devices(of:))
      guard !devices.isEmpty else { throw CallError(404, "That user has no device.") }
      return ["devices": try devices.map { describer.entry(try change.apply(action, to: $0, by: actor)) }]
    }
  }

  /// Taking all groups away holds for every spelling. Groups are given to one only, since two might be two people.
  private static func spellings(of user: String, toBeGiven groups: [String], in change: Change) throws -> [String] {
    let spellings = try change.spellings(of: user)
    guard !groups.isEmpty, spellings.count > 1 else { return spellings }
    guard spellings.contains(user) else {
      throw CallError(409, "The name is spelt \(spellings.sorted().joined(separator: " and ")); give one of those.")
    }
    return [user]
  }

  private static func setDisabled(_ isDisabled: Bool, _ call: Call, _ gateway: Gateway) throws(CallError) {
    let (user, actor) = (try call.segments[3].name(of: "user"), call.actor)
    try gateway.registrar().give([.user(CaselessName(user), isDisabled: isDisabled)], answering: call) { change in
      let (devices, accessKeys) = try change.setDisabled(isDisabled, user: user, by: actor)
      return Effect(user: user, devices: devices, accessKeys: accessKeys)
    }
  }
}
