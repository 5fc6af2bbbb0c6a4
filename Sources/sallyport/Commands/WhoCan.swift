import SallyportConfiguration
import SallyportControl
import SallyportPolicy
import SallyportWire

extension Command {
  static let whoCan = Command(
    name: "who-can", summary: "List the users who can reach a server now, and say what the gateway can't know",
    operands: [
      Operand(name: "HOST:PORT", help: "The target; a URL also has its path checked, and a bare host means port 443")
    ],
    options: [.method, .config, .json, .csv] + Option.adminAPI, example: "sallyport who-can payroll.corp.example:443",
    run: runWhoCan)
}

extension Option {
  fileprivate static let method = Option(
    flag: "--method", valueName: "METHOD", help: "The method of the request for a URL (default: GET)")
}

private func runWhoCan(_ arguments: Arguments) throws(CommandFailure) {
  let wantsCSV = try arguments.wantsCSV()
  let text = arguments.operands[0]
  guard let target = RequestTarget(text) else {
    throw arguments.usageError("\(text.quoted) is not a target; write \(RequestTarget.forms)")
  }
  guard target.scheme != nil || !arguments.has(.method) else {
    throw arguments.usageError("--method needs a URL as the target")
  }
  let query: AdminClient.Query = [("target", text), ("method", arguments.value(of: .method)?.uppercased())]
  let answer: WhoCanAnswer = try AdminClient(arguments).result(of: .get, "who-can", query: query)
  if arguments.has(.json) { return try Terminal.print(json: answer) }

  if wantsCSV {
    let rows = answer.users.flatMap { user in
      user.ways.map { [user.user, $0.kind.rawValue, $0.id ?? "", $0.app ?? "", $0.allowedAs.joined(separator: ", ")] }
    }
    try Terminal.print(([["user", "kind", "id", "app", "allowedAs"]] + rows).map(CSV.line).joined(separator: "\n"))
    for line in answer.remarks { Terminal.note(line.printable) }
    return
  }
  try Terminal.print(answer.headline.printable)
  if !answer.users.isEmpty {
    try Terminal.print(table: answer.users.map(\.cells), headings: ["USER", "WITH", "ALLOWED AS"])
  }
  if !answer.remarks.isEmpty { try Terminal.print("\n" + answer.remarks.map(\.printable).joined(separator: "\n")) }
}

extension WhoCanAnswer {
  fileprivate var headline: String {
    if let refusal { return "Nobody can reach \(target): \(refusal)." }
    let subject = users.isEmpty ? "No known user" : users.count == 1 ? "1 user" : "\(users.count) users"
    return "\(subject) can reach \(target)" + (rule.map { ", by the rule for \($0)." } ?? ".")
  }

  fileprivate var remarks: [String] {
    let closed = "Allowed, but with every device blocked, locked or wiped: \(shutOut.joined(separator: ", "))."
    let others = ["The gateway can't know these, so they are not listed:"] + unknown.map { "  - \($0)" }
    return (shutOut.isEmpty ? [] : [closed]) + notes + (unknown.isEmpty ? [] : others)
  }
}

extension WhoCanAnswer.User {
  fileprivate var cells: [String?] {
    let nouns: [(WhoCanAnswer.Way.Kind, String)] = [(.device, "device"), (.token, "token"), (.accessKey, "unused key")]
    let credentials = nouns.compactMap { kind, noun in
      let count = ways.count { $0.kind == kind }
      return count == 0 ? nil : "\(count) \(noun)\(count == 1 ? "" : "s")"
    }
    let entries = Set(ways.flatMap(\.allowedAs)).sorted()
    return [
      user, credentials.isEmpty ? "their account" : credentials.joined(separator: ", "),
      entries.isEmpty ? "not enforced" : entries.joined(separator: ", "),
    ]
  }
}
