/// What other processes have written to.
package struct RegistryNotice: Sendable {
  /// Beyond this many, it is cheaper to look at every channel that is listened to.
  private static let channelLimit = 100_000

  package private(set) var concernsRoster = false
  package private(set) var channels: ChangedChannels = .of([])

  package mutating func add(_ other: RegistryNotice) {
    concernsRoster = concernsRoster || other.concernsRoster
    guard case .of(var all) = channels, case .of(let more) = other.channels, all.count < Self.channelLimit else {
      channels = .any
      return
    }
    // Lets go of the set, so that it grows in place.
    channels = .any
    all.formUnion(more)
    channels = .of(all)
  }
}

/// Hears of other nodes' writes as they commit, on a connection of its own. One thread uses it.
package final class NoticeListener: @unchecked Sendable {
  /// After this long without news it asks the server something, since a dead connection is quiet too.
  private static let quietSeconds: Int32 = 2

  private let address: PostgresAddress
  private let listener: String
  private var connection: PostgresConnection?

  init(beside database: Postgres) {
    address = database.address
    listener = database.sender
  }

  /// Waits for news. After a gap, in which anything may have happened, it says that everything has.
  package func next() throws(RegistryError) -> RegistryNotice {
    guard let connection = connection.take() else {
      let fresh = try PostgresConnection(to: address)
      try fresh.execute(script: "LISTEN \(Notification.topic)")
      self.connection = fresh
      return RegistryNotice(concernsRoster: true, channels: .any)
    }
    var news: RegistryNotice?
    while true {
      let payloads = try connection.notifications(waitingSeconds: Self.quietSeconds)
      if payloads.isEmpty { try connection.execute(script: "SELECT 1") }
      for notification in payloads.compactMap({ Notification(payload: $0, heardBy: listener) }) {
        news = news ?? RegistryNotice()
        switch notification {
        case .roster: news?.add(RegistryNotice(concernsRoster: true))
        case .channels(let numbers): news?.add(RegistryNotice(channels: .of(Set(numbers))))
        }
      }
      guard let news else { continue }
      self.connection = connection
      return news
    }
  }
}
