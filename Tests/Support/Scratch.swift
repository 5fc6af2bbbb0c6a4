import FoundationEssentials
import Glibc

/// A folder that lasts as long as one test, and a shell to work in it.
package final class Scratch: Sendable {
  package struct CommandResult: Sendable {
    package let status: Int32
    package let output: String
    package let errors: String
  }

  package struct CommandFailure: Error {
    let command: String
    let errors: String
  }

  private let root: String = FileManager.default.temporaryDirectory.appending(path: "sallyport-\(UUID())").path

  package init() throws {
    try FileManager.default.createDirectory(atPath: folder, withIntermediateDirectories: true)
  }

  deinit { try? FileManager.default.removeItem(atPath: root) }

  package var folder: String { "\(root)/files" }

  package func path(_ name: String) -> String { "\(folder)/\(name)" }

  package func write(_ name: String, _ bytes: some Sequence<UInt8>) throws {
    try Data(bytes).write(to: URL(filePath: path(name)))
  }

  package func write(_ name: String, _ text: String) throws {
    try write(name, text.utf8)
  }

  package func bytes(_ name: String) throws -> [UInt8] {
    try Array(Data(contentsOf: URL(filePath: path(name))))
  }

  package func text(_ name: String) throws -> String {
    try String(decoding: bytes(name), as: UTF8.self)
  }

  /// Runs a shell command in the folder. The programs built beside the tests come first on the path.
  package func shell(_ command: String) throws -> CommandResult {
    let products = URL(filePath: CommandLine.arguments[0]).absoluteURL.deletingLastPathComponent().path
    let status = system("cd '\(folder)' && PATH='\(products)':$PATH && (\(command)) </dev/null >../out 2>../err")
    return try CommandResult(status: status >> 8, output: text("../out"), errors: text("../err"))
  }

  /// Returns the output of a command that must succeed.
  @discardableResult
  package func run(_ command: String) throws -> String {
    let outcome = try shell(command)
    guard outcome.status == 0 else { throw CommandFailure(command: command, errors: outcome.errors) }
    return outcome.output
  }
}
