import SallyportCrypto
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// The server-sent events of one channel, on the worker that has the device's connection.
final class EventStream: StreamDelegate, @unchecked Sendable {
  private static let closed: StaticString = "event: closed\ndata: \n\n"
  fileprivate static let wiped: StaticString = "event: closed\ndata: wiped\n\n"

  private let channelWriter: ChannelWriter
  private let owner: EventStreams
  private var stream: (any IncomingStream)?
  private var subscription: Subscription?
  private var slot = -1
  private var hasResponded = false
  private var owesResume = false

  private init(on stream: any IncomingStream, at channelWriter: ChannelWriter, among owner: EventStreams) {
    self.stream = stream
    self.channelWriter = channelWriter
    self.owner = owner
  }

  static func open(
    _ token: ChannelToken, after id: Int, of device: String, answering call: LocalRequest,
    at channelWriter: ChannelWriter,
    among owner: EventStreams
  ) {
    let events = EventStream(on: call.stream, at: channelWriter, among: owner)
    let subscription = Subscription(after: id) { [loop = call.loop] event in loop.post { events.send(event) } }
    events.subscription = subscription
    events.slot = owner.streams.insert(events)
    call.stream.delegate = events
    channelWriter.registryWriter.read(for: call.loop) { registry in
      channelWriter.deliveries.add(subscription, to: try registry.channel(token).owned(by: device))
    } completion: { result in
      guard events.stream != nil else { return }
      if case .failure(let error) = result {
        _ = events.detach()
        return call.answerFailure { () throws(LocalRequestError) in throw error }
      }
      events.respond()
      if owner.isClosed { events.end() } else { events.resumeWhenWritable() }
    }
  }

  /// The device connects again, and resumes by id.
  private func end(saying last: StaticString? = nil) {
    if stream != nil, !hasResponded { respond() }
    guard let stream = detach() else { return }
    if let last { stream.send(last.bytes) }
    stream.finishAndClose()
  }

  /// A device that has fallen behind doesn't get what waits in the stream, and so can't hold up a drain either.
  func cutOff(saying last: StaticString?) {
    if hasResponded, stream?.isWritable == false { detach()?.close() } else { end(saying: last) }
  }

  func streamBecameWritable() {
    if owesResume { resumeWhenWritable() }
  }

  func streamFailed(_ failure: StreamFailure) { detach()?.close() }
  func streamReceived(_ bytes: Bytes) {}
  func streamEnded(trailers: Fields?) {}

  private func respond() {
    hasResponded = true
    stream?.respond(.ofEventStream)
  }

  private func send(_ event: Subscription.Event) {
    guard let stream else { return }
    func write(_ text: String) { stream.send(text.utf8Span.span) }
    switch event {
    case .messages(let messages):
      for message in messages {
        write("event: message\nid: \(message.id)\ndata: \(Base64.encode(message.payload))\n\n")
      }
    case .pingFailed(let reason): write("event: ping-failed\ndata: \(reason)\n\n")
    case .paused: resumeWhenWritable()
    case .closed(let byWipe): end(saying: byWipe ? Self.wiped : Self.closed)
    case .superseded: cutOff(saying: nil)
    }
  }

  private func resumeWhenWritable() {
    owesResume = stream?.isWritable == false
    guard !owesResume, let subscription else { return }
    channelWriter.registryWriter.onThread { [deliveries = channelWriter.deliveries] in
      deliveries.resume(subscription, from: $0)
    }
  }

  private func detach() -> (any IncomingStream)? {
    guard let stream = stream.take(), let subscription = subscription.take() else { return nil }
    stream.delegate = nil
    owner.streams.remove(at: slot)
    channelWriter.registryWriter.onThread { [deliveries = channelWriter.deliveries] _ in deliveries.remove(subscription)
    }
    return stream
  }
}

/// The event streams of one connection.
final class EventStreams {
  fileprivate var streams = SlotTable<EventStream>()
  fileprivate private(set) var isClosed = false

  /// For a device that has lost its right. A wipe has closed its channels too.
  func endAll(isWiped: Bool) {
    for stream in streams.members { stream.cutOff(saying: isWiped ? EventStream.wiped : nil) }
  }

  func close() {
    isClosed = true
    endAll(isWiped: false)
  }
}
