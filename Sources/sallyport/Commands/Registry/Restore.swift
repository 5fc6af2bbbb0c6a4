import Glibc
import SallyportConfiguration
import SallyportPolicy
import SallyportRegistry

extension Command {
  static let restore = Command(
    name: "restore", summary: "Put a backup in place, and take away again every right that was taken away since",
    operands: [Operand(name: "FILE", help: "The backup; it stays as it is")],
    options: [.auditLog, .forceRestore, .restoreDryRun, .config, .json],
    example: "sallyport restore /var/backups/sallyport-monday.db --audit node-1/audit.log --audit node-2/audit.log",
    run: runRestore)
}

extension Option {
  fileprivate static let auditLog = Option(
    flag: "--audit", valueName: "LOG",
    help: "A node's audit log, or a folder of them (default: log.audit and its rotated files)", isRepeatable: true)
  fileprivate static let forceRestore = Option(
    flag: "--force", help: "Restore although the logs have a gap, which may let a leaver back in")
  fileprivate static let restoreDryRun = Option(flag: "--dry-run", help: "Say what would happen, and change nothing")
}

private func runRestore(_ arguments: Arguments) throws(CommandFailure) {
  let location = try arguments.database()
  let (auditLog, exceptedGroups) = try arguments.restoreSettings()
  let logs = try arguments.auditLogs(configured: auditLog)
  let backup = arguments.operands[0]
  let isDryRun = arguments.has(.restoreDryRun)

  let restore = Restore(of: backup, to: location, isDryRun: isDryRun)
  SignalCleanup.removeOnSignal(restore.temporaryFiles)
  var history = try failingPlainly(restore.open)
  for log in logs { try AuditLogFiles.read(log, into: &history) }
  if !arguments.has(.auditLog), case .file(let path) = auditLog, access(path, F_OK) != 0 { history.missingLog = path }
  let report = try failingPlainly {
    try restore.prepare(from: history, exceptedGroups: exceptedGroups, by: operatorName)
  }

  var result = RestoreResult(database: location.description, file: backup, logs: logs, report: report)
  let isRefused = !report.gaps.isEmpty && !arguments.has(.forceRestore)
  var warnings = report.warnings
  if !isRefused { warnings += report.gaps.map { "a leaver may be let back in, since \($0)" } }
  if !isRefused, !isDryRun {
    result.replaced = try failingPlainly(restore.commit)
    result.isRestored = true
    if case .file(let path) = auditLog, let cause = AuditLogFiles.append(restore.auditLines, to: path) {
      warnings.append("cannot add the restore to \(path), so an earlier backup will need --force: \(cause)")
    }
  }
  for warning in warnings { Terminal.note("warning: \(warning.printable)") }
  if arguments.has(.json) {
    try Terminal.print(json: result)
  } else if !isRefused || isDryRun {
    try Terminal.print(result.text)
  }
  guard !isRefused else { throw refusal(for: report.gaps) }
}

private func refusal(for gaps: [String]) -> CommandFailure {
  .failed(
    """
    nothing was restored, since the audit logs don't cover the time since the backup:
    \(gaps.map { "  \($0.printable)" }.joined(separator: "\n"))
    Name every node's log and its rotated files with --audit. With --force, whoever was shut out in the gap is let back in.
    """)
}

private func failingPlainly<Result>(_ body: () throws -> Result) throws(CommandFailure) -> Result {
  do { return try body() } catch { throw .failed("\(error)".printable) }
}

/// The account that runs the command, or that has called `sudo`.
private var operatorName: String {
  let name = (getuid() == 0 ? getenv("SUDO_USER") : nil) ?? getpwuid(getuid())?.pointee.pw_name
  return name.map { String(cString: $0) } ?? "uid \(getuid())"
}

extension Arguments {
  fileprivate func restoreSettings() throws(CommandFailure) -> (Configuration.Log.Destination, Set<CaselessName>) {
    do { return try Configuration.restoreSettings(inFileAt: configurationPath) } catch {
      throw CommandFailure(status: CommandFailure.usageStatus, message: error.description)
    }
  }

  fileprivate func auditLogs(configured: Configuration.Log.Destination) throws(CommandFailure) -> [String] {
    if has(.auditLog) { return Array(try values(of: .auditLog).map(AuditLogFiles.named).joined()) }
    guard case .file(let path) = configured else { return [] }
    return try AuditLogFiles.withRotated(path)
  }
}
