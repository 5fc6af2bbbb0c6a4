import SallyportConfiguration
import SallyportPolicy
import SallyportWire

extension Command {
  static let accessKeyNew = Command(
    name: "access-key new", summary: "Issue single-use keys with which users activate a device",
    operands: [Operand(name: "USER...", help: "Who gets one; several are printed as CSV", isRequired: false)],
    options: [.from] + Option.userList + [.dryRun, .group, .app, .keyLifetime, .config, .json]
      + Option.adminAPI,
    example: "sallyport access-key new erin --group staff", run: runNew)

  static let accessKeyList = Command(
    name: "access-key list", summary: "List access keys, without the keys themselves",
    options: [.user, .config, .json] + Option.adminAPI,
    example: "sallyport access-key list --user erin", run: runList)

  static let accessKeyRevoke = Command(
    name: "access-key revoke", summary: "Revoke an access key that has not been used",
    operands: [Operand(name: "ID", help: "The key's id, as access-key list shows it")],
    options: [.config, .json] + Option.adminAPI,
    example: "sallyport access-key revoke k7m2q9x4c8ra", run: runRevoke)
}

extension Option {
  fileprivate static let from = Option(
    flag: "--from", valueName: "FILE", help: "Read users from a directory's CSV export, or one a line; - is stdin")
  fileprivate static let dryRun = Option(flag: "--dry-run", help: "Show who would get a key, and issue none")
  fileprivate static let group = Option(
    flag: "--group", valueName: "GROUP", help: "A group of the device alone, beside its user's", isRepeatable: true)
  fileprivate static let app = Option(flag: "--app", valueName: "ID", help: "The only app that they activate")
  fileprivate static let keyLifetime: Option = .lifetime(default: "registry.key_lifetime")
  fileprivate static let user = Option(flag: "--user", valueName: "USER", help: "Only this user's")
}

/// The body of `POST /api/v1/access-keys`.
private struct IssueRequest: Encodable {
  let users: [UserList.Entry]
  let groups: [String]
  let app: String?
  let lifetime: Int?
}

private struct IssuedKeys: Codable {
  let accessKeys: [ListedAccessKey]
}

extension UserList.Entry: TableRow {
  static let headings = ["USER", "GROUPS"]

  var cells: [String?] { [user, groups.joined(separator: ", ")] }
}

private func runNew(_ arguments: Arguments) throws(CommandFailure) {
  let lifetime = try arguments.seconds(of: .keyLifetime)
  let users = try userEntries(in: arguments)
  if arguments.has(.dryRun) { return try showDryRun(users, arguments) }
  let client = try AdminClient(arguments)
  if arguments.has(.from) { try noteUnusedKeys(of: users, asking: client) }
  let request = IssueRequest(
    users: users, groups: arguments.values(of: .group), app: arguments.value(of: .app), lifetime: lifetime)
  let issued: IssuedKeys = try client.result(of: .post, "access-keys", body: request)

  if arguments.operands.count == 1, let key = issued.accessKeys.first {
    if arguments.has(.json) { return try Terminal.print(json: key) }
    Terminal.note(
      "Key \(key.id) for \(key.user.quoted) works once, until \(key.expires.withoutFraction). It can't be shown again:")
    return try Terminal.print(key.accessKey ?? "")
  }
  if arguments.has(.json) { return try Terminal.print(json: issued) }
  let rows = issued.accessKeys.map { CSV.line([$0.user, $0.accessKey ?? "", $0.id, $0.expires.withoutFraction]) }
  try Terminal.print((["user,accessKey,id,expires"] + rows).joined(separator: "\n"))
}

private func userEntries(in arguments: Arguments) throws(CommandFailure) -> [UserList.Entry] {
  guard arguments.operands.isEmpty == arguments.has(.from) else {
    throw arguments.usageError("give either USER or --from")
  }
  guard let path = arguments.value(of: .from) else {
    guard !Option.userList.contains(where: arguments.has) else {
      throw arguments.usageError("only --from has columns and a header")
    }
    return arguments.operands.map { UserList.Entry(user: $0) }
  }
  let list = try UserList(path: path, options: arguments.userListOptions())
  list.notes.forEach(Terminal.note)
  return list.entries
}

/// Shows who would get a key. It works where no gateway runs, so that a file can be tried there.
private func showDryRun(_ users: [UserList.Entry], _ arguments: Arguments) throws(CommandFailure) {
  let common = arguments.values(of: .group)
  let rows = users.map { UserList.Entry(user: $0.user, groups: Set($0.groups + common).sorted()) }
  try Terminal.print(rows, named: "users", for: arguments)
  do throws(CommandFailure) {
    try noteUnusedKeys(of: users, asking: AdminClient(arguments))
  } catch {
    // Whoever names a gateway expects its answer.
    guard !arguments.has(.adminURL) else { throw error }
    Terminal.note("No gateway could be asked who has a key already.")
  }
  Terminal.note("This was a dry run: no key was issued.")
}

/// Reports the users who have an unused key already. A user may have several devices, so a second key is not an error,
/// but it is often an oversight.
private func noteUnusedKeys(of users: [UserList.Entry], asking client: AdminClient) throws(CommandFailure) {
  let keys: [ListedAccessKey] = try client.list("accessKeys", at: "access-keys", query: [])
  let withUnusedKey = Set(keys.filter { $0.state == "unused" }.map { CaselessName($0.user) })
  let names = users.map(\.user).filter { withUnusedKey.contains(CaselessName($0)) }.uniqued { $0 }
  guard !names.isEmpty else { return }
  Terminal.note("These users have an unused key already, which stays valid: \(names.map(\.quoted).abridged).")
}

private func runList(_ arguments: Arguments) throws(CommandFailure) {
  let keys: [ListedAccessKey] = try AdminClient(arguments).list(
    "accessKeys", at: "access-keys", query: [("user", arguments.value(of: .user))])
  try Terminal.print(keys, named: "accessKeys", for: arguments)
}

private func runRevoke(_ arguments: Arguments) throws(CommandFailure) {
  let key: ListedAccessKey = try AdminClient(arguments).result(of: .delete, ["access-keys", arguments.operands[0]])
  try arguments.has(.json) ? Terminal.print(json: key) : Terminal.print("Revoked key \(key.id) of \(key.user.quoted).")
}
