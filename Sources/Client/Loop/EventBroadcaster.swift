import SallyportTransport

/// Gives each listener its own stream of events. A listener that falls far behind loses the oldest.
final class EventBroadcaster<Event: Sendable>: Sendable {
  private static var backlog: Int { 256 }

  private let listeners: Locked<SlotTable<AsyncStream<Event>.Continuation>> = Locked(SlotTable())

  func stream(startingWith first: () -> [Event]) -> AsyncStream<Event> {
    let (stream, listener) = AsyncStream<Event>.makeStream(bufferingPolicy: .bufferingNewest(Self.backlog))
    let slot = listeners.withLock { listeners in
      for event in first() { listener.yield(event) }
      return listeners.insert(listener)
    }
    listener.onTermination = { [listeners] _ in _ = listeners.withLock { $0.remove(at: slot) } }
    return stream
  }

  func send(_ event: Event) {
    for listener in listeners.withLock({ $0.members }) { listener.yield(event) }
  }

  func finish() {
    for listener in listeners.withLock({ $0.members }) { listener.finish() }
  }
}
