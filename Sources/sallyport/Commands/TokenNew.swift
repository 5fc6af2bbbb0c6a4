import SallyportConfiguration
import SallyportCrypto
import SallyportWire

extension Command {
  static let tokenNew = Command(
    name: "token new", summary: "Print a random token once, and its entry for clients.tokens or admin.tokens",
    operands: [Operand(name: "USER", help: "Whom the token stands for")],
    options: [.group, .admin, .config, .json], example: "sallyport token new alice --group staff", run: runTokenNew)
}

extension Option {
  fileprivate static let group = Option(
    flag: "--group", valueName: "GROUP", help: "A group that the token belongs to", isRepeatable: true)
  fileprivate static let admin = Option(
    flag: "--admin", valueName: "ACCESS", help: "Make a named token for the admin API: full, helpdesk or read-only")
}

/// A new client token, with its entry for `clients.tokens`.
private struct NewClientToken: Encodable {
  let token: String
  let user: String
  let groups: [String]
  let sha256: String
  let entry: String

  init(user: String, groups: [String]) {
    self.user = user
    self.groups = groups
    token = randomToken()
    sha256 = Digest(of: token.utf8Span.span).hex
    let membership = groups.isEmpty ? "" : " groups: [\(groups.map(\.quoted).joined(separator: ", "))],"
    entry = "- {user: \(user.quoted),\(membership) sha256: \(sha256)}"
  }
}

/// A new admin token, with its entry for `admin.tokens`.
private struct NewAdminToken: Encodable {
  let token: String
  let name: String
  let access: String
  let sha256: String
  let entry: String

  init(name: String, access: String) {
    self.name = name
    self.access = access
    token = randomToken()
    sha256 = Digest(of: token.utf8Span.span).hex
    entry = "- {name: \(name.quoted), access: \(access), sha256: \(sha256)}"
  }
}

private func issueAdminToken(_ arguments: Arguments, access: String) throws(CommandFailure) {
  guard Configuration.Administrator.Access(rawValue: access) != nil else {
    throw arguments.usageError("--admin takes full, helpdesk or read-only")
  }
  guard !arguments.has(.group) else { throw arguments.usageError("an admin token has no groups") }
  let issued = NewAdminToken(name: arguments.operands[0], access: access)
  if arguments.has(.json) { return try Terminal.print(json: issued) }
  Terminal.note("Give this token to \(issued.name.quoted), for \(AdminClient.tokenVariable). It can't be shown again:")
  try Terminal.print(issued.token)
  Terminal.note("\nAdd this entry to admin.tokens in \(arguments.configurationPath), and reload:")
  try Terminal.print(issued.entry)
}

private func runTokenNew(_ arguments: Arguments) throws(CommandFailure) {
  if let access = arguments.value(of: .admin) { return try issueAdminToken(arguments, access: access) }
  let issued = NewClientToken(user: arguments.operands[0], groups: arguments.values(of: .group))
  if arguments.has(.json) { return try Terminal.print(json: issued) }
  Terminal.note("Give this token to \(issued.user.quoted). It is stored nowhere and can't be shown again:")
  try Terminal.print(issued.token)
  Terminal.note("\nAdd this entry to clients.tokens in \(arguments.configurationPath):")
  try Terminal.print(issued.entry)
}
