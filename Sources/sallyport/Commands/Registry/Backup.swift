import Glibc
import SallyportConfiguration
import SallyportRegistry

extension Command {
  static let backup: Command = Command(
    name: "backup", summary: "Copy the registry's database, whether or not the gateway is serving",
    operands: [Operand(name: "FILE", help: "The copy; nothing is overwritten")], options: [.config, .json],
    example: "sallyport backup /var/backups/sallyport-monday.db", run: runBackup)
}

private func runBackup(_ arguments: Arguments) throws(Failure) {
  let (database, copy): (String, String)
  do { database = try Configuration.database(inFileAt: arguments.configurationPath) } catch {
    throw Failure(status: Failure.wrongUsage, message: error.description)
  }
  copy = arguments.operands[0]
  guard access(copy, F_OK) != 0 else { throw .failed("\(copy.quoted) already exists; name a new file") }
  do { try Registry.backUp(database, to: copy) } catch { throw .failed(error.description.printable) }
  if arguments.has(.json) { return try Terminal.print(json: ["database": database, "file": copy]) }
  try Terminal.print("Copied \(database.quoted) to \(copy.quoted).")
}
