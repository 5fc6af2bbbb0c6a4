/// Why a command ends without having done its job.
struct Failure: Error {
  /// The exit status for wrong usage or configuration.
  static let wrongUsage: Int32 = 2
  /// The result has said why.
  static let refused = Failure(status: 1, message: "")

  let status: Int32
  let message: String

  /// The command was understood, and failed or was refused.
  static func failed(_ problem: String) -> Failure {
    Failure(status: 1, message: "sallyport: \(problem)")
  }

  func exit() -> Never {
    if !message.isEmpty { Terminal.note(message) }
    endProcess(status: status)
  }

  static func usage(_ problem: String, command: Command? = nil) -> Failure {
    let invocation = command.map { "sallyport \($0.name)" } ?? "sallyport"
    return Failure(status: wrongUsage, message: "\(invocation): \(problem)\nSee `\(invocation) --help`.")
  }
}
