package import SallyportWire

/// A task that somebody may ask the helpdesk about, with its whole record.
package struct Incident: Equatable, Sendable {
  package enum Kind: String, CaseIterable, Sendable {
    case refused, failed, slow
  }

  /// The wait from which a task counts as slow.
  package static let slowWait: Interval = .seconds(1)

  /// The task's id, which its user is shown as the reference.
  package let id: String
  /// The time in seconds since 1970.
  package let time: Int
  package let kind: Kind
  package let user: String?
  /// The id of the registry's user of that name, by which it is found after a rename. It is set when it is saved.
  package var userID = ""
  package let server: HistoryServer?
  package let outcome: String
  /// The microseconds that the task waited for its server, if it reached one.
  package let wait: Int?
  /// The task record, as JSON.
  package let record: String

  package init(
    id: String, time: Int, kind: Kind, user: String?, server: HistoryServer?, outcome: String, wait: Int?,
    record: String
  ) {
    self.id = id
    self.time = time
    self.kind = kind
    self.user = user
    self.server = server
    self.outcome = outcome
    self.wait = wait
    self.record = record
  }
}
