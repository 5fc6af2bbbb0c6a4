import SallyportConfiguration
import SallyportCrypto
import SallyportWire

extension Command {
  static let tokenNew: Command = Command(
    name: "token new", summary: "Print a random token once, and the clients.tokens entry for it",
    operands: [Operand(name: "USER", help: "Whom the token stands for")],
    options: [.group, .config, .json], example: "sallyport token new alice --group staff", run: runTokenNew)
}

extension Option {
  fileprivate static let group: Option = Option(
    flag: "--group", valueName: "GROUP", help: "A group that the token belongs to", isRepeatable: true)
}

private struct Grant: Encodable {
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

private func runTokenNew(_ arguments: Arguments) throws(Failure) {
  let grant = Grant(user: arguments.operands[0], groups: arguments.values(of: .group))
  if arguments.has(.json) { return try Terminal.print(json: grant) }
  Terminal.note("Give this token to \(grant.user.quoted). It is stored nowhere and can't be shown again:")
  try Terminal.print(grant.token)
  Terminal.note("\nAdd this entry to clients.tokens in \(arguments.configurationPath):")
  try Terminal.print(grant.entry)
}
