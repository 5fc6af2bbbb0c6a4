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

  fileprivate init(database: any Database) {
    self.database = database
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
  /// again if it conflicts with another node's, so it must have no other effect.
  package func writeChannels<Result>(_ body: (ChannelTransaction) throws -> Result) throws -> Result {
    try database.transaction(.writingChannels) {
      let change = ChannelTransaction(database: database)
      defer { database.notify(channels: change.changed.union(change.added.keys)) }
      return try body(change)
    }
  }

  /// Returns the channels that other processes may have written to since the last call, apart from those that the
  /// `NoticeListener` reports.
  package func changedChannels() throws(RegistryError) -> ChangedChannels {
    try database.hasUnnotifiedWrites() ? .any : .of([])
  }
}
