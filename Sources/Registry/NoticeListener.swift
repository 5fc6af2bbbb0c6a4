/// A summary of what other processes have written to.
package struct RegistryNotice: Sendable {
  /// The most channels that a notice lists. Beyond that, it is cheaper to check every channel that has a listener.
  private static let channelLimit = 100_000

  /// Whether rows that the registry cache holds may have changed.
  package private(set) var affectsCache = false
  package private(set) var channels: ChangedChannels = .of([])

  package mutating func add(_ other: RegistryNotice) {
    affectsCache = affectsCache || other.affectsCache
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

/// A listener that is notified of other nodes' writes as they commit, on a connection of its own. One thread uses it.
package final class NoticeListener: @unchecked Sendable {
  /// The time without a notification after which it queries the server, since a dead connection is quiet too.
  private static let keepAliveSeconds: Int32 = 2

  private let address: PostgresAddress
  private let ownSenderID: String
  private var connection: PostgresConnection?

  init(beside database: Postgres) {
    address = database.address
    ownSenderID = database.senderID
  }

  /// Waits for the next notice. After connecting, when anything may have been missed, it reports that everything has
  /// changed.
  package func next() throws(RegistryError) -> RegistryNotice {
    guard let connection = connection.take() else {
      let fresh = try PostgresConnection(to: address)
      try fresh.execute(script: "LISTEN \(NotifyMessage.topic)")
      self.connection = fresh
      return RegistryNotice(affectsCache: true, channels: .any)
    }
    var notice: RegistryNotice?
    while true {
      let payloads = try connection.notifications(waitingSeconds: Self.keepAliveSeconds)
      if payloads.isEmpty { try checkTakesWrites(connection) }
      for notification in payloads.compactMap({ NotifyMessage(payload: $0, receivedBy: ownSenderID) }) {
        notice = notice ?? RegistryNotice()
        switch notification {
        case .cachedRows: notice?.add(RegistryNotice(affectsCache: true))
        case .channels(let numbers): notice?.add(RegistryNotice(channels: .of(Set(numbers))))
        }
      }
      guard let notice else { continue }
      self.connection = connection
      return notice
    }
  }

  /// Throws if the server is dead or read-only. Other nodes write elsewhere then, and their notices are to be had
  /// there.
  private func checkTakesWrites(_ connection: PostgresConnection) throws(RegistryError) {
    _ = try connection.run("SELECT current_setting('transaction_read_only')", []) { row throws(RegistryError) in
      guard row.text(0) == "off" else { throw .unusable(address.description, "it is read-only") }
    }
  }
}
