import SallyportWire

/// A transaction that writes only channels and their messages. The registry cache holds neither, so it takes no
/// revision.
package final class ChannelTransaction {
  /// The time of the transaction, in seconds since 1970.
  package let time: Int = Instant.unixTime
  /// The messages that it has added, by channel, so that they can be delivered without being read back.
  package internal(set) var added: [Int: [ChannelMessage]] = [:]
  /// The channels that it has closed, or whose ping has failed.
  package private(set) var changed: Set<Int> = []

  let database: any Database
  let quota: QueueQuota
  var removalBudget: RemovalBudget

  fileprivate init(database: any Database, quota: QueueQuota, priority: WritePriority) {
    self.database = database
    self.quota = quota
    removalBudget = RemovalBudget(for: priority)
  }

  func markChanged(_ channels: [Int]) {
    changed.formUnion(channels)
  }
}

/// The channels that other processes have written to.
package enum ChangedChannels: Sendable {
  case of(Set<Int>)
  /// Any channel may have changed.
  case any
}

extension Registry {
  /// Runs `body` as one transaction, which is on disk when this returns. If `body` throws, none of it is. It is run
  /// again if it conflicts with another node's or meets a full disk, so it must have no other effect.
  package func writeChannels<Result>(
    under quota: QueueQuota, priority: WritePriority = .ordinary, _ body: (ChannelTransaction) throws -> Result
  ) throws -> Result {
    if !quota.isCounted { try quota.count(in: self) }
    let result = try database.transaction(.writingChannels, priority: priority) {
      quota.begin()
      let change = ChannelTransaction(database: database, quota: quota, priority: priority)
      defer { database.notify(channels: change.changed.union(change.added.keys)) }
      return try body(change)
    }
    quota.commit()
    return result
  }

  /// Returns the channels that other processes may have written to since the last call, apart from those that the
  /// `NoticeListener` reports.
  package func changedChannels() throws(RegistryError) -> ChangedChannels {
    try database.hasUnnotifiedWrites() ? .any : .of([])
  }
}
