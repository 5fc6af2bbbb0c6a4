import SallyportClient
import SallyportConfiguration

extension Command {
  static let localBlockAdd = Command(
    name: "local-block add", summary: "Block this device's app with a title and a message; its network goes on working",
    operands: [.blockID], options: [.title, .message, .usualStore, .via],
    example: "sallyport local-block add wifi --title 'Untrusted network' --message 'Join the office network.'",
    run: asyncCommand(runAdd))

  static let localBlockRemove = Command(
    name: "local-block remove", summary: "Lift one of the blocks that this device's app has put on itself",
    operands: [.blockID], options: [.usualStore, .via], example: "sallyport local-block remove wifi",
    run: asyncCommand(runRemove))

  static let localBlockList = Command(
    name: "local-block list", summary: "List the blocks that this device's app has put on itself",
    options: [.usualStore, .via, .json], example: "sallyport local-block list", run: asyncCommand(runList))
}

extension Operand {
  fileprivate static let blockID = Operand(name: "ID", help: "The app's own name for the block")
}

extension Option {
  fileprivate static let title = Option(
    flag: "--title", valueName: "TEXT", help: "The heading that the app shows", isRequired: true)
  fileprivate static let message = Option(flag: "--message", valueName: "TEXT", help: "What the user can do about it")
}

extension LocalBlock: TableRow {
  static let headings = ["ID", "TITLE", "MESSAGE"]

  var cells: [String?] { [id, title, message] }

  /// The block on one line, for `status`.
  var summary: String { "\(title)\(message.isEmpty ? "" : ": \(message)") (\(id))" }
}

private func runAdd(_ arguments: Arguments) async throws(CommandFailure) {
  let block = LocalBlock(
    id: arguments.operands[0], title: arguments.value(of: .title) ?? "", message: arguments.value(of: .message) ?? "")
  let device = try await arguments.device()
  try await mapFailure { try device.localBlocks.add(block) }
}

private func runRemove(_ arguments: Arguments) async throws(CommandFailure) {
  let id = arguments.operands[0]
  let device = try await arguments.device()
  guard try await mapFailure({ try device.localBlocks.remove(id: id) }) else {
    throw .failed("there is no local block \(id.quoted)")
  }
}

private func runList(_ arguments: Arguments) async throws(CommandFailure) {
  let device = try await arguments.device()
  let blocks = try await mapFailure { try device.localBlocks.all() }
  try Terminal.print(blocks, named: "localBlocks", for: arguments)
}
