import Glibc
import SallyportCrypto
package import SallyportPolicy
import SallyportWire

/// The putting of a backup in a registry's place. All the work is done on a copy of the backup, which replaces the
/// registry in one step at the end. The calls come in this order: `open`, `prepare` and `commit`.
package final class Restore {
  private let backup: String
  private let target: any RestoreTarget
  private var copy: SQLite?
  private var current: RegistryPosition?
  /// The restore's own line for the audit log, once it is prepared.
  package private(set) var auditLines: [AuditLine] = []

  /// Changes nothing yet. A dry run never does, and so may run beside a gateway.
  package init(of backup: String, to location: RegistryLocation, isDryRun: Bool) {
    self.backup = backup
    switch location {
    case .file(let path): target = FileRestoreTarget(path: path, isDryRun: isDryRun)
    case .postgres(let address): target = PostgresRestoreTarget(at: address, isDryRun: isDryRun)
    }
  }

  deinit {
    copy = nil
    target.owner.act { for path in temporaryFiles { unlink(path) } }
  }

  /// The files that must be removed if a signal ends the process.
  package var temporaryFiles: [String] { ["", "-journal", "-wal", "-shm"].map { target.workingCopy + $0 } }

  /// Checks that no gateway uses the registry, and copies and checks the backup. Returns an empty history, for the caller to read
  /// the logs into.
  package func open() throws -> LoggedHistory {
    guard access(backup, R_OK) == 0 else { throw RegistryError.system("read", backup) }
    current = try target.inspect(for: backup)
    try copyFile(backup, to: target.workingCopy, as: target.owner)
    // A registry that was set aside, or copied by hand, may have its last writes in the file beside it.
    if access(backup + "-wal", F_OK) == 0 {
      try copyFile(backup + "-wal", to: target.workingCopy + "-wal", as: target.owner)
    }
    return try target.owner.act {
      let copy = try SQLite(path: target.workingCopy, name: backup)
      self.copy = copy
      do throws(RegistryError) {
        try copy.execute(script: "PRAGMA journal_mode = DELETE")
        try copy.verify()
      } catch {
        throw RegistryError(error.description.replacing("restore it from a backup", with: "use another backup"))
      }
      guard try copy.version() > 0 else { throw RegistryError("\(backup) holds no registry") }
      try Registry(copy).verifyChecksums(ofFormat: copy.version())
      return LoggedHistory(since: try RegistryPosition(of: copy))
    }
  }

  /// Repeats the restrictions on the copy, voids its keys and sessions, and audits the restore in it.
  /// - Parameter exceptedGroups: The groups that some `except` names.
  package func prepare(from history: LoggedHistory, exceptedGroups: Set<CaselessName>, by actor: String) throws
    -> RestoreReport
  {
    guard let copy else { throw RegistryError("the backup is not open") }
    let lines = history.transactions.flatMap(\.lines)
    let rows = LoggedRows((lines + history.unsaved).flatMap { $0.changes ?? [] })
    let gaps = history.gaps(replacing: current)
    let positions = [history.backup, current].compactMap(\.self).filter { $0.registry == history.backup.registry }
    let revision = (positions.map(\.revision) + [history.lastRevision ?? 0]).reduce(0, max) + 1
    let transaction = RegistryTransaction(database: copy, revision: revision, time: Instant.unixTime)
    return try target.owner.act {
      try copy.transaction(.writing) {
        try copy.migrate(to: Schema.version)
        try transaction.writeRevision()
        let before = try AccessSnapshot(in: transaction)
        let voided = try transaction.voidKeysAndSessions()
        try RestrictionReplay(rows: rows, exceptedGroups: exceptedGroups, transaction: transaction).run()
        let after = try AccessSnapshot(in: transaction)
        let report = RestoreReport(
          backupTime: history.backup.time, logTime: history.lastTime,
          nodes: history.revisionsByNode.keys.compactMap(\.self).sorted(), gaps: gaps,
          warnings: warnings(about: history),
          repeated: after.restrictions(since: before, excepted: exceptedGroups),
          notRepeated: after.missingGrants(of: rows), voided: voided)

        // The entries since the backup stay in the registry's own audit log, whether or not they were repeated.
        let entries = lines.compactMap(\.entry)
        let detail =
          RestoreEntry(source: history.backup.revision, revision: revision).detail
          + ", \(report.repeated.count) repeated, \(report.notRepeated.count) not repeated"
          + (gaps.isEmpty ? "" : ", forced: \(gaps.joined(separator: "; "))")
        let entry = AuditEntry(
          number: (positions.map(\.entryNumber) + entries.map(\.number)).reduce(0, max) + 1, time: transaction.time,
          actor: actor, action: RestoreEntry.action, subject: backup, detail: detail)
        try transaction.insert(entries + [entry])
        auditLines = try transaction.lines(ofRestore: entry)
        return report
      }
    }
  }

  /// Replaces the registry with the copy. Returns where the replaced one is kept, or nil if there was none.
  package func commit() throws -> String? {
    copy = nil
    return try target.replace(at: Instant.unixTime)
  }

  private func warnings(about history: LoggedHistory) -> [String] {
    var warnings: [String] = []
    if let time = history.lastTime, !history.isEndConfirmed(by: current) {
      warnings.append(
        "the registry that is replaced can't confirm that the logs are whole, so check that nothing was done after "
          + "\(time), and that no node's log is missing")
    }
    if let current, current.registry != history.backup.registry {
      warnings.append("the backup is of another registry than the one that is replaced")
    }
    if history.foreignLineCount > 0 {
      warnings.append("the logs have lines of another registry, which were left out: \(history.foreignLineCount)")
    }
    warnings += history.filesWithoutLines.map {
      "\($0) has no audit line, which is a JSON object as a gateway wrote it"
    }
    return warnings
  }
}

/// The registry that a restore replaces.
protocol RestoreTarget: AnyObject {
  /// The path of a new file, in which the restore does its work.
  var workingCopy: String { get }
  /// Who must own that file.
  var owner: FileOwner { get }

  /// Returns how far the registry has got, or nil if it is missing or can't be read. Throws if a gateway uses it.
  func inspect(for backup: String) throws -> RegistryPosition?
  /// Puts the working copy in its place, wholly or not at all. Returns where the replaced registry is kept.
  func replace(at time: Int) throws -> String?
}

extension RestoreTarget {
  static func temporaryFile() -> String {
    let folder = getenv("SQLITE_TMPDIR") ?? getenv("TMPDIR")
    return "\(folder.map { String(cString: $0) } ?? "/tmp")/sallyport.\(randomText(count: 8)).partial"
  }

  /// Returns a suffix for the name of a replaced registry, which no earlier restore has used.
  static func suffix(at time: Int) -> String {
    "\(AuditLine.text(ofTime: time).prefix(19).filter(\.isNumber))_\(randomText(count: 4))"
  }
}
