/// The store's record of one named push channel. It is stored as JSON, so its members keep their names.
package struct StoredChannel: Codable, Equatable, Sendable {
  /// The device that owns the channel. A store that is activated again belongs to another device.
  let device: String
  package let token: String
  let host: String
  /// The id of the last message that the app has handled.
  var handledID = 0
}

/// Where the record of one named channel is kept. Its calls block.
package protocol ChannelStorage: Sendable {
  func read() throws -> StoredChannel?
  /// Changes the record while no other thread or process can.
  func update(_ change: (inout StoredChannel?) -> Void) throws
}

/// A named channel's token and how far the app has read in it. Any thread may use it, and its throwing calls block.
package struct ChannelCursor: Sendable {
  package enum State: Sendable {
    /// It has not been read yet.
    case none
    /// It has a token. Losing the connection doesn't change this.
    case open
    /// Either end, or a wipe, has closed it.
    case closed
    /// The last reader ended with an error.
    case failed
  }

  package struct Status: Sendable {
    package fileprivate(set) var state = State.none
    /// The record in memory, which is ahead of the store's while that is locked or full.
    package fileprivate(set) var channel: StoredChannel?
    fileprivate var isSaved = true

    package init() {}
  }

  let name: String
  private let shared: any SharedValue<Status>
  private let storage: any ChannelStorage

  package init(name: String, status: any SharedValue<Status>, storage: any ChannelStorage) {
    self.name = name
    shared = status
    self.storage = storage
  }

  package var status: Status { shared.withLock { $0 } }

  func setState(_ state: State) {
    shared.withLock { $0.state = state }
  }

  /// Sets the state to `closed`, unless a newer channel has taken the name.
  func markClosed(_ token: String) {
    shared.withLock { if $0.channel == nil || $0.channel?.token == token { $0.state = .closed } }
  }

  /// Moves past a message, in memory. A reader may outlast its channel, and its ids mean nothing in the next one.
  func advance(to id: Int, in token: String) {
    shared.withLock {
      guard $0.channel?.token == token else { return }
      $0.channel?.handledID = id
      $0.isSaved = false
    }
  }

  /// Reads the record from the store, if it is that device's.
  func load(for device: String) throws -> StoredChannel? {
    try save()
    let channel = try storage.read().flatMap { $0.device == device ? $0 : nil }
    shared.withLock { $0.channel = channel }
    return channel
  }

  func replace(with channel: StoredChannel) throws {
    try storage.update { $0 = channel }
    shared.withLock {
      $0.channel = channel
      $0.isSaved = true
    }
  }

  func save() throws {
    guard let channel = shared.withLock({ $0.isSaved ? nil : $0.channel }) else { return }
    try storage.update { if $0?.token == channel.token { $0 = channel } }
    shared.withLock { $0.isSaved = $0.channel == channel }
  }

  func remove(_ token: String) throws {
    shared.withLock {
      guard $0.channel?.token == token else { return }
      $0.channel = nil
      $0.isSaved = true
    }
    try storage.update { if $0?.token == token { $0 = nil } }
  }
}

/// One reader's place in a channel: the cursor, and the message that the app has been given but may not have handled.
/// Any thread may use it, since an app can leave its loop on any.
package struct DeliveryTracker: Sendable {
  package struct Delivery: Sendable {
    let id: Int
    let token: String
  }

  let cursor: ChannelCursor
  private let unhandled: any SharedValue<Delivery?>

  package init(in cursor: ChannelCursor, unhandled: any SharedValue<Delivery?>) {
    self.cursor = cursor
    self.unhandled = unhandled
  }

  /// Counts the last message as handled and saves that, for an app that leaves its loop. It blocks, since the process
  /// may be about to exit.
  package func commit() {
    markHandled()
    try? cursor.save()
  }

  func markDelivered(id: Int, token: String) {
    unhandled.withLock { $0 = Delivery(id: id, token: token) }
  }

  /// Moves the cursor past the message that the app was given, and returns whether there was one.
  @discardableResult func markHandled() -> Bool {
    guard let delivery = unhandled.withLock({ $0.take() }) else { return false }
    cursor.advance(to: delivery.id, in: delivery.token)
    return true
  }
}
