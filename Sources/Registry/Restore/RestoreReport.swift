/// What a restore does, for its operator.
package struct RestoreReport: Encodable, Sendable {
  /// One thing about one device, user or group.
  package struct Item: Encodable, Sendable {
    package let kind: String
    /// The device's id, or the name of the user or group.
    package let subject: String
    package let detail: String
  }

  package struct Voided: Encodable, Sendable {
    package let accessKeys: Int
    package let unlockKeys: Int
    package let sessions: Int
  }

  /// The time of the backup's latest audit entry.
  package let backupTime: String
  /// The time of the logs' latest line.
  package let logTime: String?
  /// The nodes whose lines were found.
  package let nodes: [String]
  /// The reasons to think that the logs lack an action. A restore with any needs force.
  package let gaps: [String]
  package let warnings: [String]
  /// What was taken away again.
  package let repeated: [Item]
  /// What was granted since the backup, and has to be granted again.
  package let notRepeated: [Item]
  package let voided: Voided
}
