import SallyportMetrics

/// One task's metrics, at a fixed place while they are filled in. Once finished they never change, so any thread may
/// read them; the recorder reuses only a record that nobody else holds.
final class Record: @unchecked Sendable {
  @exclusivity(unchecked) var task: TaskMetrics
  /// That of the rule which decided, if one did.
  @exclusivity(unchecked) var tally: Tally?

  init(_ task: consuming TaskMetrics) {
    self.task = task
  }
}

/// The statistics of one rule on one worker.
final class Tally {
  let rule: String
  @exclusivity(unchecked) var statistics: RuleStatistics = RuleStatistics()

  init(rule: String) {
    self.rule = rule
  }
}
