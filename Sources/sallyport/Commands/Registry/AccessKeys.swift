import SallyportConfiguration
import SallyportWire

extension Command {
  static let accessKeyNew: Command = Command(
    name: "access-key new", summary: "Issue single-use keys with which users activate a device",
    operands: [Operand(name: "USER...", help: "Who gets one; several are printed as CSV", isRequired: false)],
    options: [.from, .group, .app, .keyLifetime, .config, .json],
    example: "sallyport access-key new erin --group staff", run: runNew)

  static let accessKeyList: Command = Command(
    name: "access-key list", summary: "List access keys, without the keys themselves",
    options: [.user, .config, .json],
    example: "sallyport access-key list --user erin", run: runList)

  static let accessKeyRevoke: Command = Command(
    name: "access-key revoke", summary: "Revoke an access key that has not been used",
    operands: [Operand(name: "ID", help: "The key's id, as access-key list shows it")], options: [.config, .json],
    example: "sallyport access-key revoke k7m2q9x4c8ra", run: runRevoke)
}

extension Option {
  fileprivate static let from: Option = Option(
    flag: "--from", valueName: "FILE", help: "Read users, one a line or as CSV of user and groups; - is stdin")
  fileprivate static let group: Option = Option(
    flag: "--group", valueName: "GROUP", help: "A group of every device that they activate", isRepeatable: true)
  fileprivate static let app: Option = Option(flag: "--app", valueName: "ID", help: "The only app that they activate")
  fileprivate static let keyLifetime: Option = .lifetime(default: "registry.key_lifetime")
  fileprivate static let user: Option = Option(flag: "--user", valueName: "USER", help: "Only this user's")
}

private struct Order: Encodable {
  let users: [UserList.Holder]
  let groups: [String]
  let app: String?
  let lifetime: Int?
}

private struct Issued: Codable {
  let accessKeys: [AccessKeyEntry]
}

private func runNew(_ arguments: Arguments) throws(Failure) {
  guard arguments.operands.isEmpty == arguments.has(.from) else { throw arguments.misuse("give either USER or --from") }
  let (lifetime, client) = try (arguments.seconds(of: .keyLifetime), AdminClient(arguments))
  var users = arguments.operands.map { UserList.Holder(user: $0) }
  if let path = arguments.value(of: .from) { users = try UserList(path: path).holders }
  let order = Order(
    users: users, groups: arguments.values(of: .group), app: arguments.value(of: .app), lifetime: lifetime)
  let issued: Issued = try client.result(of: .post, "access-keys", body: order)

  if arguments.operands.count == 1, let key = issued.accessKeys.first {
    if arguments.has(.json) { return try Terminal.print(json: key) }
    Terminal.note(
      "Key \(key.id) for \(key.user.quoted) works once, until \(key.expires.toTheSecond). It can't be shown again:")
    return try Terminal.print(key.accessKey ?? "")
  }
  if arguments.has(.json) { return try Terminal.print(json: issued) }
  let rows = issued.accessKeys.map { "\($0.user.cell),\($0.accessKey ?? ""),\($0.id),\($0.expires.toTheSecond)" }
  try Terminal.print((["user,accessKey,id,expires"] + rows).joined(separator: "\n"))
}

private func runList(_ arguments: Arguments) throws(Failure) {
  let keys: [AccessKeyEntry] = try AdminClient(arguments).list(
    "accessKeys", at: "access-keys", query: [("user", arguments.value(of: .user))])
  try Terminal.print(keys, named: "accessKeys", for: arguments)
}

private func runRevoke(_ arguments: Arguments) throws(Failure) {
  let key: AccessKeyEntry = try AdminClient(arguments).result(of: .delete, ["access-keys", arguments.operands[0]])
  try arguments.has(.json) ? Terminal.print(json: key) : Terminal.print("Revoked key \(key.id) of \(key.user.quoted).")
}

extension String {
  fileprivate var cell: String {
    contains { ",;\"".contains($0) } ? "\"\(printable.replacing("\"", with: "\"\""))\"" : printable
  }
}
