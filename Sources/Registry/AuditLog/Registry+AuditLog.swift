import SallyportWire

/// What a process has told its audit log.
struct AuditLogProgress {
  /// The registry's id, as it was when last read.
  var registry: String?
  /// The latest revision that the log has been told of.
  var revision: Int?
  var interruptions = 0
  var lastCheckpoint: Instant?
}

extension Registry {
  /// The least time between two checkpoints, apart from the last of a process.
  private static let checkpointInterval: Interval = .seconds(10)

  /// Runs `body` as one transaction, and logs it once it has committed.
  func write<Result>(to log: any AuditLog, priority: WritePriority, _ body: (RegistryTransaction) throws -> Result)
    throws -> Result
  {
    let (result, lines) = try database.transaction(.writing, priority: priority) {
      let journal = ChangeJournal()
      var transaction = RegistryTransaction(database: database, revision: try nextRevision(), time: Instant.unixTime)
      transaction.journal = journal
      let previous = try newestAuditEntry()
      let result = try body(transaction)
      let entries = try auditEntries(after: previous?.number ?? 0)
      return (result, try transaction.lines(for: entries, after: previous, changes: journal.changes))
    }
    auditProgress.registry = lines[0].registry
    auditProgress.revision = lines[0].commit?.revision
    auditProgress.interruptions = log.interruptions
    log.writeAndWait(lines)
    return result
  }

  /// Logs the revision that the registry has reached, if this process has not logged that one. A restore thereby learns
  /// that lines are missing at the end, as those of a node whose log it was not given.
  /// - Parameter isFinal: Whether the process is about to end, so that this can't wait.
  package func logCheckpoint(isFinal: Bool = false) {
    guard let log = auditLog, log.isOn, let revision = lastSeen?.revision,
      revision > auditProgress.revision ?? 0 || log.interruptions != auditProgress.interruptions,
      isFinal || auditProgress.lastCheckpoint.map({ .now >= $0 + Self.checkpointInterval }) ?? true
    else { return }
    let isFirst = auditProgress.revision == nil
    auditProgress.registry = auditProgress.registry ?? (try? registryID())
    auditProgress.revision = max(revision, auditProgress.revision ?? 0)
    auditProgress.interruptions = log.interruptions
    auditProgress.lastCheckpoint = isFirst ? nil : .now
    logAtCurrentRevision([AuditLine("registry.checkpoint", by: "gateway")])
  }

  /// Logs lines that are no transaction's, with the revision that they follow.
  package func logAtCurrentRevision(_ lines: [AuditLine]) {
    auditLog?.writeAndWait(
      lines.map { line in
        var line = line
        line.registry = auditProgress.registry
        line.seen = max(lastSeen?.revision ?? 0, auditProgress.revision ?? 0)
        return line
      })
  }

  /// Logs the restore that has made this registry, unless something has been written since or the command could log it.
  package func logRestore() throws {
    guard let log = auditLog, log.isStandardOutput else { return }
    let lines: [AuditLine] = try database.transaction(.reading) {
      guard let entry = try newestAuditEntry(), let revision = RestoreEntry(entry)?.revision,
        revision == (try currentRevision())
      else { return [] }
      return try RegistryTransaction(database: database, revision: revision, time: entry.time).lines(ofRestore: entry)
    }
    log.write(lines)
  }
}

extension RegistryTransaction {
  /// The most changes on one line, which keeps it short enough for a pipe and for a log collector.
  private static let changesPerLine = 8

  /// Returns the lines of this transaction: one for each entry, and more if its changes need them.
  func lines(for entries: [AuditEntry], after previous: AuditEntry?, changes: [RowChange]) throws -> [AuditLine] {
    let batches = stride(from: 0, to: changes.count, by: Self.changesPerLine).map {
      Array(changes[$0...].prefix(Self.changesPerLine))
    }
    let commit = AuditLine.Commit(
      revision: revision, follows: previous?.digest ?? "", head: (entries.last ?? previous)?.digest ?? "",
      parts: max(1, entries.count, batches.count))
    let registry = try registryID()
    return (0..<commit.parts).map { index in
      var line =
        index < entries.count ? AuditLine(entries[index]) : AuditLine("registry.write", by: "gateway", at: time)
      line.registry = registry
      line.commit = commit
      line.part = index + 1
      line.changes = index < batches.count ? batches[index] : nil
      return line
    }
  }

  /// Returns the line of a restore. It follows no entry, and has no changes, since earlier lines have them all.
  func lines(ofRestore entry: AuditEntry) throws -> [AuditLine] {
    try lines(for: [entry], after: nil, changes: [])
  }
}
