import FoundationEssentials
import SallyportCrypto
import SallyportTransport
import SallyportWire

/// One loop over a channel. It reads only when the app asks, and reconnects for as long as the channel exists.
@Network final class ChannelReader {
  private struct Opened: Decodable {
    let token: String
    let host: String
  }

  private nonisolated let bookmark: Bookmark
  /// The message that the app has, and may not have handled yet.
  private nonisolated let inHand: Locked<(id: Int, token: String)?> = Locked(nil)
  private let runtime: DeviceRuntime
  private var events: EventReader?
  private var token: String?
  private var hasEnded = false
  private var isClosed = false
  private var acknowledgedID = 0
  private var isAcknowledging = false
  private var backoff = Backoff()

  nonisolated init(_ bookmark: Bookmark, on runtime: DeviceRuntime) {
    self.bookmark = bookmark
    self.runtime = runtime
  }

  private var entry: Bookmark.Entry? { bookmark.status.withLock { $0.entry } }
  /// A wipe is announced once the store is erased, since an app may exit when it hears that its channel is closed.
  private var isErased: Bool { runtime.status.withLock { $0.state == .wiped } }

  func next() async -> PushChannel.Event? {
    guard !hasEnded else { return nil }
    await markHandled()
    do {
      guard let token else { return try await open() }
      return try await nextEvent(of: token)
    } catch {
      hasEnded = true
      events.take()?.close()
      guard !Task.isCancelled else { return nil }
      bookmark.status.withLock { $0.state = .error }
      let error = ClientError(wrapping: error)
      return .error(
        code: error.gatewayStatus ?? (error.code == .gatewayUnreachable ? 0 : 400), description: error.description)
    }
  }

  /// The process may be about to exit, so the store is written before this returns.
  nonisolated func leave() {
    advance()
    try? bookmark.save()
    Task { @Network in
      events.take()?.close()
      acknowledgeInBackground()
    }
  }

  func acknowledge() async throws {
    advance()
    try await blocking { [bookmark] in try bookmark.save() }
    try await sendAcknowledgement()
  }

  func close() async throws {
    guard let entry = try await storedEntry() else { return }
    do {
      let _: Nothing = try await runtime.uplink.call("DELETE", "push/channels/\(entry.token)")
    } catch let error as ClientError where error.gatewayStatus == 404 {}
    isClosed = true
    events?.close()
    await forget(entry.token)
  }

  private func storedEntry() async throws -> Bookmark.Entry? {
    try await runtime.authorize()
    return try await blocking { [bookmark, device = runtime.names?.device ?? ""] in try bookmark.load(for: device) }
  }

  private func open() async throws -> PushChannel.Event {
    var entry = try await storedEntry()
    if let known = entry, runtime.isConnected {
      // A token that has been closed meanwhile is not announced as open.
      do { try await connect(to: known) } catch let error as ClientError where error.gatewayStatus == 404 {
        return await closed(known.token)
      } catch {}
    } else if entry == nil {
      let opened: Opened = try await runtime.uplink.call("POST", "push/channels", body: ["name": bookmark.name])
      let fresh = Bookmark.Entry(device: runtime.names?.device ?? "", token: opened.token, host: opened.host)
      try await blocking { [bookmark] in try bookmark.start(with: fresh) }
      entry = fresh
    }
    token = entry?.token
    bookmark.status.withLock { $0.state = .open }
    return .opened(token: entry?.token ?? "", host: entry?.host ?? "")
  }

  private func nextEvent(of token: String) async throws -> PushChannel.Event {
    while true {
      guard !isClosed, try await runtime.waitUntilAuthorized() || !isErased, let entry, entry.token == token else {
        return await closed(token)
      }
      do {
        if events == nil { try await connect(to: entry) }
        while let event = try await events?.next() {
          // One that finds the device locked comes again on the next connection.
          guard runtime.isAuthorized, !isClosed else { break }
          if event.name == "closed", !event.data.elementsEqual("wiped".utf8) { return await closed(token) }
          if let known = take(event, from: token) { return known }
        }
      } catch let error as ClientError where error.gatewayStatus == 404 {
        return await closed(token)
      } catch {
        try Task.checkCancellation()
      }
      events.take()?.close()
      if !isClosed { try await runtime.pause(for: backoff.next()) }
    }
  }

  private func take(_ event: EventReader.Event, from token: String) -> PushChannel.Event? {
    let data = Array(event.data)
    switch event.name {
    case "message":
      guard let id = event.id.flatMap({ Int($0) }), let payload = Base64.decode(data.span) else { return nil }
      inHand.withLock { $0 = (id, token) }
      return .message(Data(payload))
    case "ping-failed": return data.span.decimalValue.map { .pingFailed(reason: $0) }
    default: return nil
    }
  }

  private func connect(to entry: Bookmark.Entry) async throws {
    let fields: HeaderFields = ["Accept": "text/event-stream", "Last-Event-ID": "\(entry.handledID)"]
    events = EventReader(try await runtime.uplink.open("GET", "push/channels/\(entry.token)/events", fields: fields))
    backoff = Backoff()
    acknowledgeInBackground()
  }

  private func closed(_ token: String) async -> PushChannel.Event {
    hasEnded = true
    events.take()?.close()
    await forget(token)
    return .closed(token: token)
  }

  private func forget(_ token: String) async {
    bookmark.status.withLock { if $0.entry == nil || $0.entry?.token == token { $0.state = .closed } }
    // A token that stays in the store is found to be closed the next time.
    try? await blocking { [bookmark] in try bookmark.forget(token) }
  }

  /// Moves the bookmark past the message in hand, and says whether there was one.
  @discardableResult private nonisolated func advance() -> Bool {
    guard let (id, token) = inHand.withLock({ $0.take() }) else { return false }
    bookmark.advance(to: id, in: token)
    return true
  }

  private func markHandled() async {
    guard advance() else { return }
    // If the store is full, the acknowledgement alone keeps the message from coming again.
    try? await blocking { [bookmark] in try bookmark.save() }
    acknowledgeInBackground()
  }

  /// One call is under way at a time, and speaks for all that was handled before it. One that fails is repeated while
  /// the stream is open, since a queue that is full brings no next message to make up for it.
  private func acknowledgeInBackground() {
    guard !isAcknowledging else { return }
    isAcknowledging = true
    Task {
      defer { isAcknowledging = false }
      var backoff = Backoff()
      while let entry, acknowledgedID != entry.handledID {
        do { try await sendAcknowledgement() } catch {
          try await runtime.pause(for: backoff.next())
          guard events != nil else { return }
        }
      }
    }
  }

  private func sendAcknowledgement() async throws {
    guard let entry, acknowledgedID != entry.handledID else { return }
    let _: Nothing = try await runtime.uplink.call(
      "POST", "push/channels/\(entry.token)/ack", body: ["id": entry.handledID])
    acknowledgedID = entry.handledID
  }
}
