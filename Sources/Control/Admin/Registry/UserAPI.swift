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

  static func listDisabled(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let page = try call.pageRequest()
    try gateway.registryWriter().read(answering: call) {
      Page("users", try $0.disabledUsers(page: page), for: page, id: \.self)
    }
  }

  static func disable(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try setDisabled(true, call, gateway)
  }

  static func enable(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try setDisabled(false, call, gateway)
  }

  /// For all of the user's devices and unused keys.
  static func setGroups(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let registryWriter = try gateway.registryWriter()
    let user = try call.segments[3].name(of: "user")
    let actor = call.actor
    call.read(Membership.self, upTo: 512 << 10) { membership throws(LocalRequestError) in
      let groups = try membership.groups.groupNames()
      registryWriter.write(answering: call) { change in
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

  static func actOnDevices(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let user = try call.segments[3].name(of: "user")
    let action = try RegisteredDevice.Action(segment: call.segments[5])
    let actor = call.actor
    let ids = gateway.control.registryCache.deviceIDs(of: user)
    let describer = DeviceDescriber(gateway)
    try gateway.registryWriter().give(ids.map { .device($0, action) }, answering: call) { change in
      let devices = try change.spellings(of: user).flatMap(change.devices(of:))
      guard !devices.isEmpty else { throw LocalRequestError(404, "That user has no device.") }
      return ["devices": try devices.map { describer.entry(try change.apply(action, to: $0, by: actor)) }]
    }
  }

  /// Taking all groups away holds for every spelling. Groups are given to one only, since two might be two people.
  private static func spellings(of user: String, toBeGiven groups: [String], in change: RegistryTransaction) throws
    -> [String]
  {
    let spellings = try change.spellings(of: user)
    guard !groups.isEmpty, spellings.count > 1 else { return spellings }
    guard spellings.contains(user) else {
      throw LocalRequestError(
        409, "The name is spelt \(spellings.sorted().joined(separator: " and ")); give one of those.")
    }
    return [user]
  }

  private static func setDisabled(_ isDisabled: Bool, _ call: LocalRequest, _ gateway: any RunningGateway)
    throws(LocalRequestError)
  {
    let user = try call.segments[3].name(of: "user")
    let actor = call.actor
    try gateway.registryWriter().give([.user(CaselessName(user), isDisabled: isDisabled)], answering: call) { change in
      let (devices, accessKeys) = try change.setDisabled(isDisabled, user: user, by: actor)
      return Effect(user: user, devices: devices, accessKeys: accessKeys)
    }
  }
}
