/// The error that ends a command, with its exit status and message.
struct CommandFailure: Error {
  /// The exit status for wrong usage or configuration.
  static let usageStatus: Int32 = 2
  /// A failure without a message, for a command whose output has already given the reason.
  static let alreadyReported = CommandFailure(status: 1, message: "")

  let status: Int32
  let message: String

  /// Returns the failure of a command that was understood, but failed or was refused.
  static func failed(_ problem: String) -> CommandFailure {
    CommandFailure(status: 1, message: "sallyport: \(problem)")
  }

  func exit() -> Never {
    if !message.isEmpty { Terminal.note(message) }
    endProcess(status: status)
  }

  static func usage(_ problem: String, command: Command? = nil) -> CommandFailure {
    let invocation = command.map { "sallyport \($0.name)" } ?? "sallyport"
    return CommandFailure(status: usageStatus, message: "\(invocation): \(problem)\nSee `\(invocation) --help`.")
  }
}
