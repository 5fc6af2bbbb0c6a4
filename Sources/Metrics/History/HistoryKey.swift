package import SallyportWire

/// A server as the history names it.
package struct HistoryServer: Hashable, Sendable, CustomStringConvertible {
  /// What stands for all the names that no rule lists, once there are too many to keep.
  package static let unlisted = "(unlisted)"

  package let host: String
  /// The port, with `/udp` after a UDP one. It is empty if `host` is the label of a rule, and stands for all its names.
  package let port: String

  package init(host: String, port: String) {
    self.host = host
    self.port = port
  }

  package init(_ server: Endpoint, isUDP: Bool) {
    self.init(host: server.host.description, port: isUDP ? "\(server.port)/udp" : "\(server.port)")
  }

  /// Makes the name for all the servers of one rule, or for those of none.
  package init(ofRule rule: String?) {
    self.init(host: rule == "deny" ? "(denied)" : rule ?? Self.unlisted, port: "")
  }

  package var description: String { port.isEmpty ? host : "\(host):\(port)" }
}

/// What the tasks that are summed together have in common.
package struct HistoryKey: Hashable, Sendable {
  package let day: Int
  package let user: String
  package let device: String?
  package let app: String?
  package var server: HistoryServer
  /// The label of the rule that matched, under which the tasks are kept if their user has asked for too many names.
  package let rule: String?
  /// `ok` for every task that reached its server, however it ended. For another task it is the record's outcome.
  package let outcome: Outcome
  /// Whether the tasks say nothing about the server: they are failed probes, or terminated tunnels without a request.
  package let isClientsFault: Bool

  package init(
    day: Int, user: String, device: String?, app: String?, server: HistoryServer, rule: String?, outcome: Outcome,
    isClientsFault: Bool = false
  ) {
    self.day = day
    self.user = user
    self.device = device
    self.app = app
    self.server = server
    self.rule = rule
    self.outcome = outcome
    self.isClientsFault = isClientsFault
  }
}

/// What an outcome in the history means for the server.
package enum AccessResult: String, CaseIterable, Sendable {
  case reached, refused, failed
  /// The task was allowed, but its client left or the gateway stopped before the server answered.
  case abandoned

  package init(_ outcome: Outcome) {
    self = outcome == .ok ? .reached : outcome.isRefusal ? .refused : outcome.isServerFailure ? .failed : .abandoned
  }
}
