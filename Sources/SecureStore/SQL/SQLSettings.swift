/// The values of the PRAGMAs that an app has set and that last only as long as a connection, kept for the next one.
struct SQLSettings {
  private static let names: Set<String> = [
    "analysis_limit", "automatic_index", "busy_timeout", "cache_size", "cache_spill", "case_sensitive_like",
    "cell_size_check", "foreign_keys", "ignore_check_constraints", "journal_mode", "journal_size_limit",
    "legacy_alter_table", "max_page_count", "query_only", "recursive_triggers", "reverse_unordered_selects",
    "secure_delete", "synchronous", "temp_store", "threads", "trusted_schema",
  ]

  /// The statement that restores each setting, by its name.
  private var statements: [String: String] = [:]

  /// The statements that restore all the settings.
  var script: String { statements.values.sorted().joined(separator: "; ") }

  mutating func record(_ name: String, as value: String) {
    statements[name] = "PRAGMA \(name) = \(value)"
  }

  /// Reads the settings that the last statements named. It asks SQLite, which ignores some values, and some PRAGMAs in
  /// a transaction.
  mutating func update(from engine: SQLEngine) {
    for name in engine.changedPragmas.intersection(Self.names) {
      // This one can be set but not read.
      let query = name == "case_sensitive_like" ? "SELECT 'a' NOT LIKE 'A'" : "PRAGMA \(name)"
      switch try? engine.run(query, .positional([]), keepingRows: true).rows.first?[0] {
      // This one reads as a number, but takes that value only as a word.
      case .integer(2) where name == "secure_delete": record(name, as: "FAST")
      case .integer(let value): record(name, as: "\(value)")
      case .text(let value): record(name, as: value)
      default: break
      }
    }
    engine.changedPragmas = []
  }
}
