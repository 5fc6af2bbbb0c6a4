import SallyportWire

/// The inside of a transaction that writes only channels and their messages. No roster holds those, so it has no revision.
package final class ChannelTransaction {
  /// In seconds since 1970.
  package let time: Int = Instant.unixTime
  /// By channel, so that they can be delivered without being read back.
  package internal(set) var added: [Int: [ChannelMessage]] = [:]
  /// The channels that it has closed, or whose ping has failed.
  package private(set) var altered: Set<Int> = []

  let database: any Database

  fileprivate init(database: any Database) {
    self.database = database
  }

  func touch(_ channels: [Int]) {
    altered.formUnion(channels)
  }
}

/// Which channels other processes have written to.
package enum ChangedChannels: Sendable {
  case of(Set<Int>)
  /// It can't be told.
  case any
}

extension Registry {
  /// Runs `body` as one transaction, which is on disk when this returns. If `body` throws, none of it is.
  /// It is run again if it met another node's, so it must have no other effect.
  package func writeChannels<Result>(_ body: (ChannelTransaction) throws -> Result) throws -> Result {
    try database.transaction(.writingChannels) {
      let change = ChannelTransaction(database: database)
      defer { database.announce(channels: change.altered.union(change.added.keys)) }
      return try body(change)
    }
  }

  /// Since the last call, and apart from what the `NoticeListener` tells.
  package func channelNews() throws(RegistryError) -> ChangedChannels {
    try database.hasUnannouncedWrites() ? .any : .of([])
  }
}
