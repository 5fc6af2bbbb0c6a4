import SallyportWire

extension Command {
  static let deviceList = Command(
    name: "device list", summary: "List devices",
    options: [.user, .app, .state, .machine, .config, .json] + Option.adminAPI,
    example: "sallyport device list --user erin --state active", run: runList)

  static let deviceBlock: Command = actionCommand("block", summary: "Refuse a device until it is unblocked")
  static let deviceUnblock: Command = actionCommand("unblock", summary: "Lift a device's block; a lock or a wipe stays")
  static let deviceLock: Command = actionCommand("lock", summary: "Refuse a device until it sends an unlock key")
  static let deviceWipe: Command = actionCommand(
    "wipe", summary: "Refuse a device for good, and tell it to erase its store")

  static let deviceUnlockKey = Command(
    name: "device unlock-key", summary: "Issue the key with which a device unlocks itself, or recovers its password",
    operands: [Operand(name: "ID", help: "The device, as device list shows it")],
    options: [.config, .json] + Option.adminAPI,
    example: "sallyport device unlock-key d4n8w2k6p3zq7h5t", run: runUnlockKey)

  static let deviceExpirePassword = Command(
    name: "device expire-password", summary: "Lock a device until its user has chosen a new password",
    operands: [Operand(name: "ID", help: "The device, as device list shows it")],
    options: [.config, .json] + Option.adminAPI, example: "sallyport device expire-password d4n8w2k6p3zq7h5t"
  ) { arguments throws(CommandFailure) in try runAction("expire-password", arguments) }

  private static func actionCommand(_ action: String, summary: String) -> Command {
    Command(
      name: "device \(action)", summary: summary,
      operands: [Operand(name: "ID", help: "The device, as device list shows it", isRequired: false)],
      options: [.wholeMachine, .owner, .config, .json] + Option.adminAPI,
      example: "sallyport device \(action) d4n8w2k6p3zq7h5t"
    ) { arguments throws(CommandFailure) in try runAction(action, arguments) }
  }
}

extension Option {
  fileprivate static let user = Option(flag: "--user", valueName: "USER", help: "Only this user's")
  fileprivate static let app = Option(flag: "--app", valueName: "ID", help: "Only this app's")
  fileprivate static let state = Option(
    flag: "--state", valueName: "STATE", help: "Only those that are active, blocked, locked, wipe_pending or wiped")
  fileprivate static let machine = Option(flag: "--machine", valueName: "MACHINE", help: "Only those on this machine")
  fileprivate static let wholeMachine = Option(
    flag: "--machine", help: "With ID, also its user's other devices on the same machine")
  fileprivate static let owner = Option(
    flag: "--user", valueName: "USER", help: "In place of ID, every device of this user")
}

private struct DeviceListResponse: Decodable {
  let devices: [ListedDevice]
}

private struct IssuedUnlockKey: Codable {
  let unlockKey: String
  let expires: String
}

private func runList(_ arguments: Arguments) throws(CommandFailure) {
  let query: AdminClient.Query = [
    ("user", arguments.value(of: .user)), ("app", arguments.value(of: .app)), ("state", arguments.value(of: .state)),
    ("machine", arguments.value(of: .machine)),
  ]
  var devices: [ListedDevice] = try AdminClient(arguments).list("devices", at: "devices", query: query)
  // A node of an earlier release ignores this parameter, and lists every device.
  if let machine = arguments.value(of: .machine) { devices.removeAll { $0.machine != machine } }
  try Terminal.print(devices, named: "devices", for: arguments)
}

private func runAction(_ action: String, _ arguments: Arguments) throws(CommandFailure) {
  switch (arguments.operands.first, arguments.value(of: .owner)) {
  case (let id?, nil) where arguments.has(.wholeMachine):
    try runAction(at: ["devices", id, "machine", action], arguments)
  case (let id?, nil):
    let device: ListedDevice = try AdminClient(arguments).result(of: .post, ["devices", id, action])
    try arguments.has(.json) ? Terminal.print(json: device) : Terminal.print([device], named: "devices", for: arguments)
  case (nil, _) where arguments.has(.wholeMachine):
    throw arguments.usageError("--machine needs the ID of a device on that machine")
  case (nil, let user?): try runAction(at: ["users", user, "devices", action], arguments)
  default:
    throw arguments.usageError("give either ID or --user")
  }
}

/// Gives an order that covers several devices, and prints them.
private func runAction(at path: AdminClient.Route, _ arguments: Arguments) throws(CommandFailure) {
  let answer: DeviceListResponse = try AdminClient(arguments).result(of: .post, path)
  try Terminal.print(answer.devices, named: "devices", for: arguments)
}

private func runUnlockKey(_ arguments: Arguments) throws(CommandFailure) {
  let key: IssuedUnlockKey = try AdminClient(arguments).result(
    of: .post, ["devices", arguments.operands[0], "unlock-key"])
  if arguments.has(.json) { return try Terminal.print(json: key) }
  Terminal.note("This key works once, until \(key.expires.withoutFraction). It can't be shown again:")
  try Terminal.print(key.unlockKey)
}
