extension Configuration {
  /// The `history` section: how long the registry keeps who reached what.
  package struct History: Equatable, Sendable {
    /// The number of days before today that are kept.
    package let retentionDays: Int
  }
}

extension Configuration.History {
  private static let secondsPerDay = 86400
  private static let defaultDays = 400

  /// Reads the section. It is nil for `history: off`.
  init?(setting: Setting) throws(Diagnostic) {
    if let isOn = try? setting.flag() {
      guard isOn else { return nil }
      retentionDays = Self.defaultDays
      return
    }
    let retention = try setting.section(keys: ["retention"])["retention"]?.seconds(atLeast: Self.secondsPerDay)
    retentionDays = retention.map { ($0 + Self.secondsPerDay - 1) / Self.secondsPerDay } ?? Self.defaultDays
  }
}
