package import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// One task's metrics, at a fixed address while they are filled in.
///
/// A finished record never changes, so any thread may read it. The recorder reuses only one that nobody else holds.
package final class TaskRecord: @unchecked Sendable {
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  package internal(set) var task: TaskMetrics
  /// The counter of the rule that decided the task, if one did.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var counter: RuleCounter?
  /// Whether the task's credential is a token or a certificate that is linked to the registry's user of its name.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private(set) var isLinked = false
  /// How long the task waited for its server, once the history has counted it as having reached one.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var wait: Interval?
  /// Whether the task is a terminated tunnel that has carried a request.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var hasCarriedRequests = false

  init(_ task: consuming TaskMetrics) {
    self.task = task
  }

  @inline(__always) var isSlow: Bool { wait.map { $0 >= Incident.slowWait } ?? false }

  @inline(__always) func note(_ identity: Identity) {
    task.user = identity.user
    task.device = identity.device
    task.app = identity.app
    task.groups = identity.groups
    task.certificateGroups = identity.certificateGroups
    isLinked = identity.isLinked
  }

  @inline(__always) func note(_ decision: Decision, about destination: Destination) {
    note(ruleOf: destination)
    if decision.wouldDeny { task.wouldDeny = true }
  }

  @inline(__always) func note(ruleOf destination: Destination) {
    counter = destination.counter
    task.rule = destination.counter?.rule
  }
}

/// The statistics of one rule on one worker.
final class RuleCounter {
  let rule: String
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var statistics = RuleStatistics()

  init(rule: String) {
    self.rule = rule
  }
}
