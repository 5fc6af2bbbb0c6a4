package import FoundationEssentials
import SallyportDeviceProtocol
import SallyportWire

/// Reads a push channel for one of the app's loops. It reads only when the app asks, and reconnects for as long as the
/// channel exists. Asking for the next event counts the last message as handled.
package final class ChannelReader {
  package enum Event: Equatable, Sendable {
    case opened(token: String, host: String)
    case message(Data)
    case pingFailed(reason: Int)
    case closed(token: String)
  }

  private enum Phase {
    /// The app has not asked for an event yet.
    case unopened
    case reading(token: String)
    /// The channel was closed, the task was cancelled or an error was thrown.
    case ended
  }

  private let position: DeliveryTracker
  private let runtime: DeviceRuntime
  private var phase = Phase.unopened
  private var stream: EventStreamReader? {
    didSet { runtime.channelStreams[ObjectIdentifier(self)] = stream }
  }
  private var isClosedByApp = false
  private var acknowledgedID = 0
  private var isAcknowledging = false
  private var backoff = Backoff()

  package init(at position: DeliveryTracker, on runtime: DeviceRuntime) {
    self.position = position
    self.runtime = runtime
  }

  private var cursor: ChannelCursor { position.cursor }
  private var channel: StoredChannel? { cursor.status.channel }
  private var deviceID: String { runtime.names?.device ?? "" }

  /// Returns the next event, or nil after the last one or when the task is cancelled.
  package func next() async throws -> Event? {
    if case .ended = phase { return nil }
    await commitLastMessage()
    do {
      guard case .reading(let token) = phase else { return try await open() }
      return try await nextEvent(of: token)
    } catch {
      end()
      guard !Task.isCancelled else { return nil }
      cursor.setState(.failed)
      throw error
    }
  }

  /// Disconnects and acknowledges what has been handled. Call it after `DeliveryTracker.commit`.
  package func leave() {
    stream.take()?.close()
    acknowledgeInBackground()
  }

  /// Counts the last message as handled, and waits until the gateway has freed it.
  package func acknowledge() async throws {
    position.markHandled()
    try await withCursor { try $0.save() }
    try await sendAcknowledgement()
  }

  /// Closes the channel for good.
  package func close() async throws {
    guard let channel = try await loadChannel() else { return }
    do {
      try await runtime.transport.call(.closeChannel(token: channel.token))
    } catch let error where error.isNotFound {
      // The gateway has closed it already.
    }
    isClosedByApp = true
    stream?.close()
    await forget(channel.token)
  }

  // MARK: Reading

  private func loadChannel() async throws -> StoredChannel? {
    try await runtime.authorize()
    return try await withCursor { [deviceID] in try $0.load(for: deviceID) }
  }

  private func open() async throws -> Event {
    guard let stored = try await loadChannel() else { return opened(try await createChannel()) }
    if runtime.snapshot.isReachable {
      // A token that has been closed in the meantime is not announced as open. Other errors lead to a reconnect.
      do { try await connect(to: stored) } catch {
        if error.isNotFound { return await closed(stored.token) }
      }
    }
    return opened(stored)
  }

  private func createChannel() async throws -> StoredChannel {
    let response = try await runtime.transport.call(
      .openChannel, with: OpenChannelRequest(name: cursor.name), returning: OpenChannelResponse.self)
    let channel = StoredChannel(device: deviceID, token: response.token, host: response.host)
    try await withCursor { try $0.replace(with: channel) }
    return channel
  }

  private func nextEvent(of token: String) async throws -> Event {
    while true {
      // A wipe is reported only once the store is erased, since an app may exit when its channel closes.
      guard !isClosedByApp, try await runtime.waitUntilAuthorized() || runtime.snapshot.state != .wiped,
        let channel, channel.token == token
      else { return await closed(token) }
      do {
        if stream == nil { try await connect(to: channel) }
        while let event = try await stream?.next() {
          // An event that finds the device locked comes again on the next connection.
          guard runtime.currentState() == .authorized, !isClosedByApp else { break }
          if event.name == .closed, event.data != ServerSentEvent.channelClosedByWipe.data {
            return await closed(token)
          }
          if let known = decode(event, from: token) { return known }
        }
      } catch {
        if error.isNotFound { return await closed(token) }
        try Task.checkCancellation()
      }
      stream.take()?.close()
      if !isClosedByApp { try await runtime.waitBeforeRetry(backoff.next(random: runtime.scheduler.random)) }
    }
  }

  private func decode(_ event: ServerSentEvent, from token: String) -> Event? {
    let data = event.data
    switch event.name {
    case .message:
      guard let id = event.id.flatMap({ Int($0) }), let payload = Data(base64Encoded: Data(data)) else { return nil }
      position.markDelivered(id: id, token: token)
      return .message(payload)
    case .pingFailed: return data.span.decimalValue.map { .pingFailed(reason: $0) }
    default: return nil
    }
  }

  private func connect(to channel: StoredChannel) async throws {
    stream = EventStreamReader(
      try await runtime.transport.openEventStream(
        at: .channelEvents(token: channel.token), query: nil, lastEventID: channel.handledID))
    backoff = Backoff()
    acknowledgeInBackground()
  }

  private func opened(_ channel: StoredChannel) -> Event {
    phase = .reading(token: channel.token)
    cursor.setState(.open)
    return .opened(token: channel.token, host: channel.host)
  }

  private func closed(_ token: String) async -> Event {
    end()
    await forget(token)
    return .closed(token: token)
  }

  private func end() {
    phase = .ended
    stream.take()?.close()
  }

  private func forget(_ token: String) async {
    cursor.markClosed(token)
    // A token that stays in the store is found to be closed the next time.
    try? await withCursor { try $0.remove(token) }
  }

  private func withCursor<Value: Sendable>(_ work: @escaping @Sendable (ChannelCursor) throws -> Value) async throws
    -> Value
  {
    try await runtime.scheduler.runBlocking { [cursor] in try work(cursor) }
  }

  // MARK: Acknowledging

  private func commitLastMessage() async {
    guard position.markHandled() else { return }
    // If the store is full, the acknowledgement alone keeps the message from coming again.
    try? await withCursor { try $0.save() }
    acknowledgeInBackground()
  }

  /// Sends one acknowledgement at a time, which covers everything handled before it. One that fails is repeated while the
  /// stream is open, since a full queue brings no next message whose acknowledgement would make up for it.
  private func acknowledgeInBackground() {
    guard !isAcknowledging else { return }
    isAcknowledging = true
    runtime.scheduler.spawn { await self.acknowledgeUntilCurrent() }
  }

  private func acknowledgeUntilCurrent() async {
    defer { isAcknowledging = false }
    var backoff = Backoff()
    while let channel, acknowledgedID != channel.handledID {
      do { try await sendAcknowledgement() } catch {
        try? await runtime.waitBeforeRetry(backoff.next(random: runtime.scheduler.random))
        guard stream != nil else { return }
      }
    }
  }

  private func sendAcknowledgement() async throws {
    guard let channel, acknowledgedID != channel.handledID else { return }
    try await runtime.transport.call(
      .acknowledge(token: channel.token), with: AcknowledgementRequest(id: channel.handledID))
    acknowledgedID = channel.handledID
  }
}

extension Error {
  /// Whether the gateway says that the device has no such channel.
  fileprivate var isNotFound: Bool { (self as? any DeviceCallError)?.gatewayStatus == 404 }
}
