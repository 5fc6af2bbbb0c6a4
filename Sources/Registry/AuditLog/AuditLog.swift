/// The destination of `log.audit`. Any thread may use it.
package protocol AuditLog: Sendable {
  /// Whether lines are wanted. A reload may change that.
  var isOn: Bool { get }
  /// Whether lines go to standard output, where no command can add any.
  var isStandardOutput: Bool { get }
  /// A number that changes whenever lines may have been lost, or have begun to go to another destination.
  var interruptions: Int { get }

  /// Takes lines, and never waits.
  func write(_ lines: [AuditLine])
  /// Takes lines, and waits a moment for them to be written unless the destination is stuck.
  func writeAndWait(_ lines: [AuditLine])
}
