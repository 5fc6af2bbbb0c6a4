/// The audit entry of a restore. Its detail starts with the two revisions, which a later restore reads.
struct RestoreEntry {
  static let action = "restore"

  /// The revision of the backup.
  let source: Int
  /// The revision that the restored registry starts with. It is above all that are known to have been given out.
  let revision: Int

  var detail: String { "revision \(source) as \(revision)" }
}

extension RestoreEntry {
  init?(_ entry: AuditEntry) {
    let words = (entry.detail ?? "").prefix { $0 != "," }.split(separator: " ")
    guard entry.action == Self.action, words.count == 4, let source = Int(words[1]), let revision = Int(words[3]) else {
      return nil
    }
    self.init(source: source, revision: revision)
  }
}
