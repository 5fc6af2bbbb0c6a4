import SallyportPolicy
import SallyportRegistry
import SallyportTransport

/// One event stream's place in a channel. Apart from its constants, it belongs to the registryWriter's thread.
final class Subscription: @unchecked Sendable {
  enum Event: Sendable {
    case messages([ChannelMessage])
    case pingFailed(reason: Int)
    /// Nothing more comes until the stream says that it can take more.
    case paused
    case closed(byWipe: Bool)
    /// The device has opened so many later streams that this one is taken for dead.
    case superseded
  }

  /// Passes an event to the stream's worker.
  fileprivate let send: @Sendable (Event) -> Void
  fileprivate var channel: Int?
  fileprivate var device = ""
  /// The id of the last message that was sent.
  fileprivate var position: Int
  /// The bytes that may be sent before the stream is asked for more, which bounds what a slow device holds in memory.
  fileprivate var room = 0
  fileprivate var mayBeBehind = true
  fileprivate var seenPingFailures = 0

  init(after id: Int, send: @escaping @Sendable (Event) -> Void) {
    position = id
    self.send = send
  }

  fileprivate var isReady: Bool { room > 0 }

  fileprivate func send(_ event: Event, costing bytes: Int) {
    send(event)
    room -= bytes
    if !isReady { send(.paused) }
  }
}

/// Gives each event stream of this process what its channel holds, in order. It belongs to the registryWriter's thread.
final class ChannelDispatcher: @unchecked Sendable {
  private static let streamsForOneChannel = 4
  private static let bytesAtOnce = 64 << 10
  /// About what an event takes beyond its payload.
  private static let framing = 64

  private let statistics: Locked<ChannelStatistics>
  private var subscriptions: [Int: [Subscription]] = [:]
  /// Those that could not be read, and are tried again at the next poll.
  private var overdue: Set<Int> = []

  init(statistics: Locked<ChannelStatistics>) {
    self.statistics = statistics
  }

  func isListenedTo(_ channel: Int) -> Bool {
    subscriptions[channel] != nil
  }

  /// It is sent nothing until `resume`.
  func add(_ subscription: Subscription, to channel: Channel) {
    subscription.channel = channel.number
    subscription.device = channel.device
    // A position from the future, as after a backup was restored, would hide the messages to come.
    subscription.position = min(subscription.position, channel.lastID)
    subscriptions[channel.number, default: []].append(subscription)
    statistics.withLock { $0.streams += 1 }
    if let all = subscriptions[channel.number], all.count > Self.streamsForOneChannel {
      all[0].send(.superseded)
      remove(all[0])
    }
  }

  func remove(_ subscription: Subscription) {
    guard let channel = subscription.channel.take() else { return }
    let others = subscriptions[channel]?.filter { $0 !== subscription } ?? []
    subscriptions[channel] = others.isEmpty ? nil : others
    statistics.withLock { $0.streams -= 1 }
  }

  func resume(_ subscription: Subscription, from registry: Registry) {
    subscription.room = Self.bytesAtOnce
    if subscription.mayBeBehind, let channel = subscription.channel { update(channel, with: nil, from: registry) }
  }

  func update(after news: ChangedChannels, from registry: Registry) {
    let channels = if case .of(let some) = news { some.union(overdue) } else { Set(subscriptions.keys) }
    overdue = []
    for channel in channels { update(channel, with: nil, from: registry) }
  }

  /// - Parameters:
  ///   - number: The channel.
  ///   - fresh: Messages that were just committed, if that is all that is new.
  ///   - registry: For all else.
  func update(_ number: Int, with fresh: [ChannelMessage]?, from registry: Registry) {
    guard let listeners = subscriptions[number] else { return }
    if let fresh, listeners.allSatisfy({ $0.isReady && $0.position + 1 == fresh.first?.id }),
      fresh.dropLast().reduce(0, { $0 + $1.payload.count }) < Self.bytesAtOnce
    {
      for listener in listeners { send(fresh, to: listener) }
      return
    }
    for listener in listeners { listener.mayBeBehind = true }
    // One that can take nothing now has all this done when it can.
    guard fresh == nil || listeners.contains(where: \.isReady) else { return }
    do {
      let channel = try registry.channel(number: number)
      for listener in listeners { try catchUp(listener, with: channel, from: registry) }
    } catch {
      overdue.insert(number)
    }
  }

  private func catchUp(_ listener: Subscription, with channel: Channel?, from registry: Registry) throws {
    guard let channel else {
      // After another process's wipe, this may be known before the worker has heard of the order.
      listener.send(.closed(byWipe: try registry.device(listener.device).map { $0.wipe != .none } ?? false))
      return remove(listener)
    }
    guard listener.isReady else { return }
    if let reason = channel.pingFailure, channel.pingFailureCount > listener.seenPingFailures {
      listener.send(.pingFailed(reason: reason), costing: Self.framing)
    }
    listener.seenPingFailures = channel.pingFailureCount
    while listener.isReady, listener.position < channel.lastID {
      let messages = try registry.messages(in: channel.number, after: listener.position, upToBytes: listener.room)
      // What is missing up to the last id has been acknowledged, or has expired.
      if messages.isEmpty { listener.position = channel.lastID } else { send(messages, to: listener) }
    }
    listener.mayBeBehind = listener.position < channel.lastID
  }

  private func send(_ messages: [ChannelMessage], to listener: Subscription) {
    listener.position = messages.last?.id ?? listener.position
    statistics.withLock { $0.delivered += messages.count }
    listener.send(.messages(messages), costing: messages.reduce(0) { $0 + $1.payload.count + Self.framing })
  }
}
