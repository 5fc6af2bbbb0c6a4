import FoundationEssentials
import SallyportConfiguration

/// A report of the traffic in a log that a configuration would newly refuse or newly allow. Its size doesn't grow with
/// the log's.
struct ReplayReport: Encodable {
  /// The requests that have the same target and finding.
  struct Group: Encodable {
    let verdict: ReplayEvaluator.Conclusion
    let target: String
    let outcome: String
    let rule: String?
    let reason: String
    var count = 0
    /// The number that passed at the time only because of `enforce: false`.
    var markedWouldDeny = 0
    var users: [String] = []
    var hasMoreUsers = false
  }

  private struct Key: Hashable {
    let target: String
    let finding: ReplayEvaluator.Finding
  }

  private static let maxGroups = 50000
  private static let maxExamples = 10

  /// The number of requests that passed at the time.
  private var replayed = 0
  /// The number of other lines that could be read. It includes `refusedThen`.
  private var passedOver = 0
  private var refused = 0
  private var undecided = 0
  private var wouldDeny = 0
  /// The number of requests that the rules refused at the time, of which the next two are a part.
  private var refusedThen = 0
  private var newlyAllowed = 0
  private var possiblyAllowed = 0
  private var withoutUser = 0
  private var withoutGroups = 0
  private var unreadable = 0
  private var firstUnreadableLines: [Int] = []
  /// The groups of requests that passed at the time, most frequent first.
  private var groups: [Group] = []
  /// The same for those that were refused at the time.
  private var allowedGroups: [Group] = []

  init(ofLogAt path: String, under configuration: ConfigurationOutline) throws(CommandFailure) {
    let evaluator = try ReplayEvaluator(configuration)
    let reader = LineReader(path: path)
    let decoder = JSONDecoder()
    var found: [Key: Group] = [:]
    var opened: [Key: Group] = [:]
    try reader.readLines { line, number in
      switch line.flatMap({ LogLine($0, decoder: decoder) }) {
      case .passed(let request):
        replayed += 1
        if request.user == nil { withoutUser += 1 } else if case .unknown = request.credential { withoutGroups += 1 }
        add(request, finding: evaluator.finding(for: request), to: &found)
      case .refused(let request):
        passedOver += 1
        refusedThen += 1
        add(request, finding: evaluator.opening(for: request), to: &opened)
      case .skipped: passedOver += 1
      case nil:
        unreadable += 1
        if firstUnreadableLines.count < Self.maxExamples { firstUnreadableLines.append(number) }
      }
    }
    groups = Self.byFrequency(found)
    allowedGroups = Self.byFrequency(opened)
    guard unreadable > 0 else { return }
    guard replayed + passedOver > 0 else {
      throw reader.unreadable("no line is a task record or in Squid's squid, common or combined format")
    }
    let numbers = firstUnreadableLines.map(String.init) + (unreadable > Self.maxExamples ? ["..."] : [])
    Terminal.note("warning: \(path): \(unreadable) of the lines can't be read: \(numbers.joined(separator: ", "))")
  }

  private static func byFrequency(_ groups: [Key: Group]) -> [Group] {
    groups.values.sorted { ($1.count, $0.target, $0.reason) < ($0.count, $1.target, $1.reason) }
  }

  private mutating func add(_ request: LoggedRequest, finding: ReplayEvaluator.Finding?, to found: inout [Key: Group]) {
    guard let finding else { return }
    switch finding.verdict {
    case .refused: refused += 1
    case .undecided: undecided += 1
    case .wouldDeny: wouldDeny += 1
    case .allowed: newlyAllowed += 1
    case .possiblyAllowed: possiblyAllowed += 1
    }
    var key = Key(target: request.label, finding: finding)
    if found.count >= Self.maxGroups, found[key] == nil { key = Key(target: "(other targets)", finding: finding) }
    var group =
      found.removeValue(forKey: key)
      ?? Group(
        verdict: finding.verdict, target: key.target, outcome: finding.outcome, rule: finding.rule,
        reason: finding.reason)
    group.count += 1
    if request.wasMarkedWouldDeny { group.markedWouldDeny += 1 }
    if let user = request.user.map({ String($0.prefix(256)) }), !group.users.contains(user) {
      if group.users.count < Self.maxExamples { group.users.append(user) } else { group.hasMoreUsers = true }
    }
    found[key] = group
  }

  var text: String {
    var lines = ["Of \(replayed) requests that passed, this file would refuse \(refused)."]
    if refusedThen > 0 {
      let more = possiblyAllowed > 0 ? " It may allow \(possiblyAllowed) more, by what the log lacks." : ""
      lines.append("Of \(refusedThen) that were refused, it would allow \(newlyAllowed).\(more)")
    }
    if withoutUser > 0 { lines.append("The log names no user for \(withoutUser), so only `everyone` is sure to fit.") }
    if withoutGroups > 0 {
      lines.append("The log lacks the groups of \(withoutGroups); those from this file's `groups` and tokens count.")
    }
    let sections: [(ReplayEvaluator.Conclusion, String)] = [
      (.refused, "Refused (\(refused)):"),
      (.undecided, "Refused unless the credential brings a user or group that the rule allows (\(undecided)):"),
      (.wouldDeny, "Let through by `enforce: false`, and marked wouldDeny (\(wouldDeny)):"),
      (.allowed, "Newly allowed (\(newlyAllowed)):"),
      (.possiblyAllowed, "Refused then, and now allowed or not by what the log lacks (\(possiblyAllowed)):"),
    ]
    for (verdict, heading) in sections {
      let rows = (groups + allowedGroups).filter { $0.verdict == verdict }.map { ("\($0.count)", $0.text) }
      if !rows.isEmpty { lines += ["", heading, Terminal.columns(rows)] }
    }
    return lines.joined(separator: "\n")
  }
}

extension ReplayReport.Group {
  fileprivate var text: String {
    let explanation = verdict == .allowed || verdict == .possiblyAllowed ? reason : "\(outcome): \(reason)"
    var parts = [target, explanation + (rule.map { $0 == "deny" ? "" : " (rule \($0))" } ?? "")]
    if !users.isEmpty { parts.append("by " + users.joined(separator: ", ") + (hasMoreUsers ? " and others" : "")) }
    if markedWouldDeny > 0 { parts.append("[\(markedWouldDeny) marked wouldDeny then]") }
    return parts.joined(separator: "  ").printable
  }
}
