import SallyportConfiguration
import SallyportWire

extension Command {
  static let deviceLogList = Command(
    name: "device-log list", summary: "List the logs that devices have uploaded or been asked for",
    options: [.user, .device, .config, .json] + Option.adminAPI, example: "sallyport device-log list --user erin",
    run: runList)

  static let deviceLogRequest = Command(
    name: "device-log request", summary: "Ask a device to upload its activity log", operands: [.device],
    options: [.config, .json] + Option.adminAPI, example: "sallyport device-log request d4n8w2k6p3zq7h5t",
    run: runRequest)

  static let deviceLogDetail = Command(
    name: "device-log detail", summary: "Have a device log every task for a time",
    operands: [.device, .detailDuration], options: [.config, .json] + Option.adminAPI,
    example: "sallyport device-log detail d4n8w2k6p3zq7h5t 2h", run: runDetail)

  static let deviceLogGet = Command(
    name: "device-log get", summary: "Print a log that a device has uploaded", operands: [.log],
    options: [.config, .json] + Option.adminAPI, example: "sallyport device-log get 12 >erin.log", run: runGet)

  static let deviceLogDelete = Command(
    name: "device-log delete", summary: "Delete an uploaded log, or withdraw the request for one", operands: [.log],
    options: [.config, .json] + Option.adminAPI, example: "sallyport device-log delete 12", run: runDelete)
}

extension Operand {
  static let detailDuration = Operand(name: "DURATION", help: "How long, as in 30m or 2h; or off")

  fileprivate static let device = Operand(name: "ID", help: "The device, as device list shows it")
  fileprivate static let log = Operand(name: "LOG", help: "The log, as device-log list shows it")
}

extension Option {
  fileprivate static let user = Option(flag: "--user", valueName: "USER", help: "Only this user's")
  fileprivate static let device = Option(flag: "--device", valueName: "ID", help: "Only this device's")
}

extension Arguments {
  /// Returns the seconds of the last operand, `detailDuration`, which are 0 for `off`.
  func detailSeconds() throws(CommandFailure) -> Int {
    let text = operands.last ?? ""
    guard let count = text == "off" ? 0 : SallyportConfiguration.seconds(inDuration: text) else {
      throw usageError("DURATION is a whole number and one of s, m, h or d, as in 2h, or off; and not \(text.quoted)")
    }
    return count
  }
}

/// An upload as the API shows it.
private struct ListedLog: Codable, TableRow {
  static let headings = ["LOG", "USER", "DEVICE", "STATE", "TIME", "RECEIVED", "SIZE", "REQUESTED BY"]

  let id: String
  let device: String
  let user: String?
  let app: String?
  let state: String
  let requestedBy: String?
  let time: String
  let size: Int?
  let received: Int
  let isReadable: Bool

  var cells: [String?] {
    [id, user, device, state, time.withoutFraction, "\(received)", size.map(String.init), requestedBy]
  }

  func print(for arguments: Arguments) throws(CommandFailure) {
    try arguments.has(.json) ? Terminal.print(json: self) : Terminal.print([self], named: "logs", for: arguments)
  }
}

private struct DeviceDetail: Codable {
  let device: String
  let detailUntil: String?
}

private func runList(_ arguments: Arguments) throws(CommandFailure) {
  let query: AdminClient.Query = [("user", arguments.value(of: .user)), ("device", arguments.value(of: .device))]
  let logs: [ListedLog] = try AdminClient(arguments).list("logs", at: "logs", query: query)
  try Terminal.print(logs, named: "logs", for: arguments)
}

private func runRequest(_ arguments: Arguments) throws(CommandFailure) {
  let log: ListedLog = try AdminClient(arguments).result(of: .post, ["devices", arguments.operands[0], "log-request"])
  try log.print(for: arguments)
}

private func runDetail(_ arguments: Arguments) throws(CommandFailure) {
  let body = ["duration": try arguments.detailSeconds()]
  let detail: DeviceDetail = try AdminClient(arguments).result(
    of: .post, ["devices", arguments.operands[0], "log-detail"], body: body)
  if arguments.has(.json) { return try Terminal.print(json: detail) }
  try Terminal.print(
    (detail.detailUntil.map { "Detail is on until \($0.withoutFraction)." } ?? "Detail is off.").printable)
}

private func runGet(_ arguments: Arguments) throws(CommandFailure) {
  let bytes = try AdminClient(arguments).json(of: .get, ["logs", arguments.operands[0]])
  try Terminal.print(log: String(decoding: bytes, as: UTF8.self), for: arguments)
}

private func runDelete(_ arguments: Arguments) throws(CommandFailure) {
  let log: ListedLog = try AdminClient(arguments).result(of: .delete, ["logs", arguments.operands[0]])
  try arguments.has(.json) ? Terminal.print(json: log) : Terminal.print("Deleted the log \(log.id).".printable)
}

extension Terminal {
  /// Prints a device's log so that a terminal shows it as text, or with `--json` as an object that has its `lines`.
  static func print(log: String, for arguments: Arguments) throws(CommandFailure) {
    let lines = log.utf8.split(separator: .lineFeed).map { String(Substring($0)) }
    if arguments.has(.json) { return try print(json: ["lines": lines]) }
    if !lines.isEmpty { try print(lines.map(\.printable).joined(separator: "\n")) }
  }
}
