// Whether the logs cover the time since the backup.

extension LoggedHistory {
  /// The most stretches of missing revisions that are listed.
  private static let listedHoleLimit = 10

  /// Whether the registry that is replaced shows where the history ends.
  func isEndConfirmed(by current: RegistryPosition?) -> Bool {
    guard let current else { return false }
    return current.registry == backup.registry && current.revision >= max(backup.revision, lastRevision ?? 0)
  }

  /// Returns each reason to think that an action since the backup is not in the logs.
  /// - Parameter current: The registry that is replaced, or nil if it can't be read.
  func gaps(replacing current: RegistryPosition?) -> [String] {
    guard fileCount > 0 else { return ["there is no audit log to read"] }
    let transactions = transactions
    // A restore takes away nothing that earlier lines lack, so it can be run again without its own.
    let reached = current.flatMap {
      $0.registry == backup.registry ? $0.revision - ($0.isFreshlyRestored ? 1 : 0) : nil
    }
    var gaps = holes(in: transactions, upTo: max(backup.revision, lastRevision ?? 0, reached ?? 0))
    if let revision = firstRepeatedRevision ?? firstBreak(in: transactions) {
      gaps.append(
        "the logs and the backup have different histories at revision \(revision), as after a failover that lost "
          + "writes, or a backup that was put in place by hand")
    }
    if let restore = earlierRestoreBehindBackup(in: transactions) {
      gaps.append(
        "the restore of \(restore.time) went back to before this backup, so the actions since then could not reach all "
          + "of its users and devices")
    }
    if let time = lastForeignDisable, time >= max(backup.time, lastTime ?? "") {
      gaps.append("a user was disabled in another registry at \(time), which may have served in place of this one")
    }
    guard !isEndConfirmed(by: current) else { return gaps }
    if lastRevision == nil {
      gaps.append("the logs have no line of the backup's registry")
    } else if lastRevision ?? 0 < backup.revision {
      gaps.append("the logs end before the backup was made")
    }
    if let missingLog { gaps.append("\(missingLog) is gone, and its rotated files lack what was done last") }
    for end in tornEnds where revisionsByNode[end.node] ?? 0 <= end.revision {
      gaps.append("the last line of \(end.file) is cut short")
    }
    return gaps
  }

  private func holes(in transactions: [LoggedTransaction], upTo end: Int) -> [String] {
    let whole = Set(transactions.filter(\.isComplete).map(\.commit.revision)).filter { $0 > backup.revision }
    var holes: [String] = []
    var next = backup.revision + 1
    for revision in whole.sorted() + [end + 1] {
      if revision > next {
        let range = revision - 1 == next ? "revision \(next)" : "revisions \(next) to \(revision - 1)"
        let before = transactions.first { $0.commit.revision == next - 1 }?.time ?? backup.time
        holes.append("the logs lack \(range), written after \(before)")
      }
      next = revision + 1
      if holes.count == Self.listedHoleLimit { break }
    }
    return holes
  }

  /// Returns the first revision that does not follow on from the one before it.
  private func firstBreak(in transactions: [LoggedTransaction]) -> Int? {
    var previous = (revision: backup.revision, head: backup.head)
    for transaction in transactions {
      let commit = transaction.commit
      if commit.revision == previous.revision + 1, commit.follows != previous.head, transaction.restore == nil {
        return commit.revision
      }
      previous = (commit.revision, commit.head)
    }
    return nil
  }

  /// Returns a restore of an older backup, if anything was done after it. A leaver whom that backup did not have could
  /// not be shut out then, and this one may have them.
  private func earlierRestoreBehindBackup(in transactions: [LoggedTransaction]) -> LoggedTransaction? {
    guard let index = transactions.firstIndex(where: { $0.restore?.source ?? .max < backup.revision }) else {
      return nil
    }
    let later = transactions[index...].filter { $0.restore == nil }.flatMap(\.lines)
    return later.contains { $0.id != nil && $0.actor != "gateway" } ? transactions[index] : nil
  }
}
