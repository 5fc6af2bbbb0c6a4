import SallyportPolicy
import SallyportRegistry
import SallyportTransport

/// One event stream's position in a channel. Apart from its constants, it belongs to the registry writer's thread.
final class ChannelSubscriber: @unchecked Sendable {
  enum Event: Sendable {
    case messages([ChannelMessage])
    case pingFailed(reason: Int)
    /// Nothing more is sent until the stream calls `ChannelDispatcher.resume`.
    case paused
    case closed(byWipe: Bool)
    /// The device has opened so many newer streams that this one is assumed to be dead.
    case superseded
  }

  let requester: Requester
  /// Passes an event to the stream's worker.
  fileprivate let send: @Sendable (Event) -> Void
  fileprivate var channel: Int?
  fileprivate var device = ""
  /// The id of the last message that was sent.
  fileprivate var position: Int
  /// The bytes that may be sent before the stream is asked for more, which bounds what a slow device holds in memory.
  fileprivate var credit = 0
  /// Whether the channel may hold something that has not been sent.
  fileprivate var mayBeBehind = true
  fileprivate var seenPingFailures = 0
  /// The bytes that were sent on the last credit, while the stream has not asked for more.
  fileprivate var unread: RequesterShares.Lease?

  init(for requester: Requester, after id: Int, send: @escaping @Sendable (Event) -> Void) {
    self.requester = requester
    position = id
    self.send = send
  }

  fileprivate var hasCredit: Bool { credit > 0 }

  fileprivate func send(_ event: Event, costing bytes: Int) {
    send(event)
    credit -= bytes
    if !hasCredit { send(.paused) }
  }
}

/// Sends each channel's messages, in order, to this process's event streams. It belongs to the registry writer's
/// thread.
final class ChannelDispatcher: @unchecked Sendable {
  private static let streamsPerChannelLimit = 4
  private static let creditPerResume = 64 << 10
  /// Roughly how many bytes an event takes beyond its payload.
  private static let eventOverhead = 64

  /// The bytes that paused streams hold. Streams of a user who is over the share wait, and their messages stay on disk.
  let unreadShare: RequesterShares
  private let statistics: Locked<ChannelStatistics>
  private var subscribersByChannel: [Int: [ChannelSubscriber]] = [:]
  /// The channels that could not be read or sent, and are tried again at the next poll.
  private var channelsToRetry: Set<Int> = []

  init(statistics: Locked<ChannelStatistics>, unreadCapacity: Int = 64 << 20) {
    unreadShare = RequesterShares(capacity: unreadCapacity)
    self.statistics = statistics
  }

  func hasSubscribers(_ channel: Int) -> Bool {
    subscribersByChannel[channel] != nil
  }

  /// Subscribes to a channel. Nothing is sent until `resume`.
  func add(_ subscriber: ChannelSubscriber, to channel: Channel) {
    subscriber.channel = channel.number
    subscriber.device = channel.device
    // A position from the future, as after a backup was restored, would hide the messages to come.
    subscriber.position = min(subscriber.position, channel.lastID)
    subscribersByChannel[channel.number, default: []].append(subscriber)
    statistics.withLock { $0.streams += 1 }
    if let all = subscribersByChannel[channel.number], all.count > Self.streamsPerChannelLimit {
      let oldest = all[0]
      oldest.send(.superseded)
      remove(oldest)
    }
  }

  func remove(_ subscriber: ChannelSubscriber) {
    guard let channel = subscriber.channel.take() else { return }
    subscriber.unread = nil
    let others = subscribersByChannel[channel]?.filter { $0 !== subscriber } ?? []
    subscribersByChannel[channel] = others.isEmpty ? nil : others
    statistics.withLock { $0.streams -= 1 }
  }

  /// Gives a subscriber new credit, and sends what it has missed.
  func resume(_ subscriber: ChannelSubscriber, from registry: Registry) {
    subscriber.credit = Self.creditPerResume
    subscriber.unread = nil
    if subscriber.mayBeBehind, let channel = subscriber.channel { update(channel, with: nil, from: registry) }
  }

  /// Updates the channels that another process has changed, and those whose last read failed.
  func update(after changed: ChangedChannels, from registry: Registry) {
    let channels =
      if case .of(let some) = changed { some.union(channelsToRetry) } else { Set(subscribersByChannel.keys) }
    channelsToRetry = []
    for channel in channels { update(channel, with: nil, from: registry) }
  }

  /// Sends a channel's subscribers what they have not seen.
  ///
  /// - Parameters:
  ///   - number: The channel.
  ///   - fresh: The messages that were just committed, if nothing else has changed. They save a read.
  ///   - registry: Where everything else is read from.
  func update(_ number: Int, with fresh: [ChannelMessage]?, from registry: Registry) {
    guard let subscribers = subscribersByChannel[number] else { return }
    if let fresh, subscribers.allSatisfy({ $0.hasCredit && $0.position + 1 == fresh.first?.id }),
      fresh.dropLast().reduce(0, { $0 + $1.payload.count }) < Self.creditPerResume,
      subscribers.allSatisfy({ unreadShare.hasRoom(for: $0.requester) })
    {
      for subscriber in subscribers { send(fresh, to: subscriber) }
      return
    }
    for subscriber in subscribers { subscriber.mayBeBehind = true }
    // A subscriber without credit catches up when it resumes.
    guard fresh == nil || subscribers.contains(where: \.hasCredit) else { return }
    do {
      let channel = try registry.channel(number: number)
      for subscriber in subscribers { try catchUp(subscriber, with: channel, from: registry) }
    } catch {
      channelsToRetry.insert(number)
    }
  }

  private func catchUp(_ subscriber: ChannelSubscriber, with channel: Channel?, from registry: Registry) throws {
    guard let channel else {
      // After another process's wipe, this may be known here before the worker is told of the wipe.
      subscriber.send(.closed(byWipe: try registry.device(subscriber.device).map { $0.wipe != .none } ?? false))
      return remove(subscriber)
    }
    guard subscriber.hasCredit else { return }
    if let reason = channel.pingFailure, channel.pingFailureCount > subscriber.seenPingFailures {
      subscriber.send(.pingFailed(reason: reason), costing: Self.eventOverhead)
    }
    subscriber.seenPingFailures = channel.pingFailureCount
    while subscriber.hasCredit, subscriber.position < channel.lastID {
      guard unreadShare.hasRoom(for: subscriber.requester) else {
        channelsToRetry.insert(channel.number)
        break
      }
      let messages = try registry.messages(in: channel.number, after: subscriber.position, upToBytes: subscriber.credit)
      // What is missing up to the last id has been acknowledged, or has expired.
      if messages.isEmpty { subscriber.position = channel.lastID } else { send(messages, to: subscriber) }
    }
    subscriber.mayBeBehind = subscriber.position < channel.lastID
  }

  private func send(_ messages: [ChannelMessage], to subscriber: ChannelSubscriber) {
    subscriber.position = messages.last?.id ?? subscriber.position
    statistics.withLock { $0.delivered += messages.count }
    subscriber.send(.messages(messages), costing: messages.reduce(0) { $0 + $1.payload.count + Self.eventOverhead })
    guard !subscriber.hasCredit else { return }
    subscriber.unread = unreadShare.charge(Self.creditPerResume - subscriber.credit, to: subscriber.requester)
  }
}
