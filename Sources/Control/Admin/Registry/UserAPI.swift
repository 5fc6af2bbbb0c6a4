import SallyportPolicy
import SallyportRegistry

/// `/api/v1/users`: acts on all of a user's credentials. A user is only a name that credentials carry, so a user is
/// never created or missing.
enum UserAPI {
  private struct GroupsRequest: Decodable {
    let groups: [String]
  }

  /// The response to a change of a user. The counts show whether any credential has the name.
  private struct UserChangeResponse: Encodable, Sendable {
    let user: String
    let devices: Int
    let accessKeys: Int
  }

  static func listDisabled(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let page = try request.pageRequest()
    try gateway.registryWriter().read(respondingTo: request) {
      Page("users", try $0.disabledUsers(page: page), for: page, id: \.self)
    }
  }

  static func disable(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try setDisabled(true, request, gateway)
  }

  static func enable(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try setDisabled(false, request, gateway)
  }

  /// Sets the groups of all the user's devices and unused keys.
  static func setGroups(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let registryWriter = try gateway.registryWriter()
    let user = try request.segments[3].name(of: "user")
    let actor = request.actor
    request.read(GroupsRequest.self, upTo: 512 << 10) { body throws(LocalRequestError) in
      let groups = try body.groups.groupNames()
      // Taking a group away shuts the user out of its servers.
      registryWriter.write(respondingTo: request, priority: .shuttingOut) { transaction in
        let variants = try variantsToUpdate(of: user, toBeGiven: groups, in: transaction)
        let devices = try variants.flatMap(transaction.devices(of:))
        for var device in devices {
          device.groups = groups
          try transaction.save(device)
        }
        try transaction.audit("user.groups", by: actor, subject: user, detail: "\(groups)")
        let keyCounts = try variants.map { try transaction.setGroups(groups, ofAccessKeysOf: $0) }
        return UserChangeResponse(user: user, devices: devices.count, accessKeys: keyCounts.reduce(0, +))
      }
    }
  }

  static func actOnDevices(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let user = try request.segments[3].name(of: "user")
    let action = try RegisteredDevice.Action(segment: request.segments[5])
    let actor = request.actor
    let ids = gateway.control.registryCache.deviceIDs(of: user)
    let describer = DeviceDescriber(registryCache: gateway.control.registryCache, snapshot: gateway.snapshot)
    try gateway.registryWriter().perform(ids.map { .device($0, action) }, respondingTo: request) { transaction in
      let devices = try transaction.caseVariants(of: user).flatMap(transaction.devices(of:))
      guard !devices.isEmpty else { throw LocalRequestError(404, "That user has no device.") }
      return ["devices": try devices.map { describer.entry(try transaction.apply(action, to: $0, by: actor)) }]
    }
  }

  /// Returns the case variants of a name whose groups are to be set. Removing all groups applies to every variant.
  /// Groups are given to one only, since two variants might be two people.
  private static func variantsToUpdate(of user: String, toBeGiven groups: [String], in transaction: RegistryTransaction)
    throws
    -> [String]
  {
    let variants = try transaction.caseVariants(of: user)
    guard !groups.isEmpty, variants.count > 1 else { return variants }
    guard variants.contains(user) else {
      throw LocalRequestError(
        409, "The name is spelt \(variants.sorted().joined(separator: " and ")); give one of those.")
    }
    return [user]
  }

  private static func setDisabled(_ isDisabled: Bool, _ request: LocalRequest, _ gateway: any RunningGateway)
    throws(LocalRequestError)
  {
    let user = try request.segments[3].name(of: "user")
    let actor = request.actor
    try gateway.registryWriter().perform([.user(CaselessName(user), isDisabled: isDisabled)], respondingTo: request) {
      transaction in
      let (devices, accessKeys) = try transaction.setDisabled(isDisabled, user: user, by: actor)
      return UserChangeResponse(user: user, devices: devices, accessKeys: accessKeys)
    }
  }
}
