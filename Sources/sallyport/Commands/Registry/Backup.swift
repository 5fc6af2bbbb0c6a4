import Glibc
import SallyportConfiguration
import SallyportCrypto
import SallyportRegistry

extension Command {
  static let backup = Command(
    name: "backup", summary: "Copy the registry into an SQLite file, whether or not the gateway is serving",
    operands: [Operand(name: "FILE", help: "The copy; nothing is overwritten")], options: [.config, .json],
    example: "sallyport backup /var/backups/sallyport-monday.db", run: runBackup)

  static let migrate = Command(
    name: "migrate", summary: "Move a registry from an SQLite file into the configuration's PostgreSQL database",
    operands: [Operand(name: "FILE", help: "The registry or a backup; it stays as it is")], options: [.config, .json],
    example: "sallyport migrate state/sallyport.db", run: runMigrate)
}

private func runBackup(_ arguments: Arguments) throws(CommandFailure) {
  let database = try arguments.database()
  let copy = arguments.operands[0]
  guard access(copy, F_OK) != 0 else { throw .failed("\(copy.quoted) already exists; name a new file") }
  let partial = "\(copy).\(randomText(count: 8)).partial"
  SignalCleanup.removeOnSignal(Registry.files(ofPartial: partial))
  do { try Registry.backUp(database, to: copy, via: partial) } catch { throw .failed("\(error)".printable) }
  if arguments.has(.json) { return try Terminal.print(json: ["database": database.description, "file": copy]) }
  try Terminal.print("Copied \(database.description.quoted) to \(copy.quoted).")
}

private func runMigrate(_ arguments: Arguments) throws(CommandFailure) {
  guard case .postgres(let address) = try arguments.database() else {
    throw arguments.usageError("registry.database names a file; change it to the postgres:// URL first")
  }
  let counts: [String: Int]
  do { counts = try Registry.move(arguments.operands[0], to: address) } catch { throw .failed("\(error)".printable) }
  if arguments.has(.json) { return try Terminal.print(json: ["rows": counts]) }
  let rows = Terminal.columns(counts.sorted { $0.key < $1.key }.map { ($0.key, "\($0.value)") })
  try Terminal.print("Moved into \(address.description.quoted):\n\(rows)")
}

extension Arguments {
  func database() throws(CommandFailure) -> RegistryLocation {
    do { return try Configuration.database(inFileAt: configurationPath) } catch {
      throw CommandFailure(status: CommandFailure.usageStatus, message: error.description)
    }
  }
}
