import SallyportMetrics

/// One task's metrics, at a fixed place while they are filled in. Once finished they never change, so any thread may
/// read them; the recorder reuses only a record that nobody else holds.
final class TaskRecord: @unchecked Sendable {
  @exclusivity(unchecked) var task: TaskMetrics
  /// That of the rule which decided, if one did.
  @exclusivity(unchecked) var tally: RuleCounter?

  init(_ task: consuming TaskMetrics) {
    self.task = task
  }
}

/// The statistics of one rule on one worker.
final class RuleCounter {
  let rule: String
  @exclusivity(unchecked) var statistics = RuleStatistics()

  init(rule: String) {
    self.rule = rule
  }
}
