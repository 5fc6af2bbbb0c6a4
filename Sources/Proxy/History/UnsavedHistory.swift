package import SallyportMetrics
import SallyportTransport

/// The history that the workers have handed over and that is not yet in the registry. It is bounded, also while the
/// registry is down.
package final class UnsavedHistory: Sendable {
  package typealias Sum = (key: HistoryKey, usage: DatedUsage)

  /// The number of one user's sums from which further names are kept under their rules.
  static let namesPerUser = 2000

  private struct Contents {
    var sums: [String: [HistoryKey: DatedUsage]] = [:]
    var sumCount = 0
    var incidents = IncidentBuffer<Incident>()
    var droppedTasks = 0
  }

  private let sumLimit: Int
  private let contents = Locked(Contents())

  package init(sumLimit: Int = 200_000) {
    self.sumLimit = sumLimit
  }

  package var sumCount: Int { contents.withLock { $0.sumCount } }
  /// The number of tasks for which there was no room.
  package var droppedTasks: Int { contents.withLock { $0.droppedTasks } }

  package func add(_ sums: [Sum], incidents: [Incident]) {
    guard !sums.isEmpty || !incidents.isEmpty else { return }
    contents.withLock { contents in
      for sum in sums { add(sum, to: &contents) }
      for incident in incidents { contents.incidents.add(incident, of: incident.user) }
    }
  }

  /// Removes and returns everything, with each user's sums together.
  package func takeAll() -> (sums: [Sum], incidents: [Incident]) {
    let (sums, incidents) = contents.withLock { contents in
      defer {
        contents.sums = [:]
        contents.sumCount = 0
      }
      return (contents.sums, contents.incidents.takeAll())
    }
    return (sums.values.joined().map { ($0.key, $0.value) }, incidents)
  }

  private func add(_ sum: Sum, to contents: inout Contents) {
    var key = sum.key
    func isNew() -> Bool { contents.sums[key.user]?[key] == nil }
    // The second half of the room is for sums by rule, so that many users' names together hide nobody's access.
    let isCrowded = contents.sums[key.user]?.count ?? 0 >= Self.namesPerUser || contents.sumCount >= sumLimit / 2
    if isCrowded, isNew() { key.server = HistoryServer(ofRule: key.rule) }
    if isNew() {
      guard contents.sumCount < sumLimit else {
        contents.droppedTasks += sum.usage.usage.count
        return
      }
      contents.sumCount += 1
    }
    contents.sums[key.user, default: [:]].add(sum.usage, for: key)
  }
}
