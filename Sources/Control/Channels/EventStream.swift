import SallyportCrypto
import SallyportDeviceProtocol
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// The server-sent events of one channel, on the worker that has the device's connection.
final class EventStream: StreamDelegate, @unchecked Sendable {
  private let channelWriter: ChannelWriter
  private let owner: EventStreams
  private var stream: (any IncomingStream)?
  private var subscriber: ChannelSubscriber?
  private var slot = -1
  private var hasResponded = false
  /// Whether the dispatcher waits for a `resume`, which is due when the stream becomes writable.
  private var isResumeDue = false

  private init(on stream: any IncomingStream, at channelWriter: ChannelWriter, among owner: EventStreams) {
    self.stream = stream
    self.channelWriter = channelWriter
    self.owner = owner
  }

  /// Subscribes to a device's channel, and responds with its events after message `id`.
  static func open(
    _ token: ChannelToken, after id: Int, of device: String, respondingTo request: LocalRequest,
    at channelWriter: ChannelWriter,
    among owner: EventStreams
  ) {
    let events = EventStream(on: request.stream, at: channelWriter, among: owner)
    let subscriber = ChannelSubscriber(for: request.requester, after: id) { [loop = request.loop] event in
      loop.post { events.send(event) }
    }
    events.subscriber = subscriber
    events.slot = owner.streams.insert(events)
    request.stream.delegate = events
    channelWriter.registryWriter.read(for: request.loop, from: request.requester) { registry in
      channelWriter.dispatcher.add(subscriber, to: try registry.channel(token).owned(by: device))
    } completion: { result in
      guard events.stream != nil else { return }
      if case .failure(let error) = result {
        _ = events.detach(isSubscribed: false)
        return request.fail(with: error)
      }
      events.respond()
      if owner.isClosed { events.end() } else { events.resumeWhenWritable() }
    }
  }

  /// Ends the response cleanly. Unless the channel is closed, the device connects again and resumes by id.
  private func end(with lastEvent: ServerSentEvent? = nil) {
    if stream != nil, !hasResponded { respond() }
    guard let stream = detach() else { return }
    if let lastEvent { stream.send(event: lastEvent) }
    stream.finishAndClose()
  }

  /// Ends the response without waiting for a slow device. Such a device loses what is queued, and can't delay a drain.
  func endNow(with lastEvent: ServerSentEvent?) {
    if hasResponded, stream?.isWritable == false { detach()?.close() } else { end(with: lastEvent) }
  }

  func streamBecameWritable() {
    if isResumeDue { resumeWhenWritable() }
  }

  func streamFailed(_ failure: StreamFailure) { detach()?.close() }
  func streamReceived(_ bytes: Bytes) {}
  func streamEnded(trailers: Fields?) {}

  private func respond() {
    hasResponded = true
    stream?.respond(.eventStream)
  }

  private func send(_ event: ChannelSubscriber.Event) {
    guard let stream else { return }
    switch event {
    case .messages(let messages):
      for message in messages {
        let data = Array(Base64.encode(message.payload).utf8)
        stream.send(event: ServerSentEvent(.message, id: "\(message.id)", data: data))
      }
    case .pingFailed(let reason): stream.send(event: ServerSentEvent(.pingFailed, data: Array("\(reason)".utf8)))
    case .paused: resumeWhenWritable()
    case .closed(let byWipe): end(with: byWipe ? .channelClosedByWipe : .channelClosed)
    case .superseded: endNow(with: nil)
    }
  }

  private func resumeWhenWritable() {
    isResumeDue = stream?.isWritable == false
    guard !isResumeDue, let subscriber else { return }
    channelWriter.registryWriter.onThread(for: subscriber.requester) { [dispatcher = channelWriter.dispatcher] in
      dispatcher.resume(subscriber, from: $0)
    }
  }

  private func detach(isSubscribed: Bool = true) -> (any IncomingStream)? {
    guard let stream = stream.take(), let subscriber = subscriber.take() else { return nil }
    stream.delegate = nil
    owner.streams.remove(at: slot)
    guard isSubscribed else { return stream }
    let dispatcher = channelWriter.dispatcher
    // One requester's jobs keep their order, so this follows the job that subscribes.
    channelWriter.registryWriter.onThread(for: subscriber.requester) { _ in dispatcher.remove(subscriber) }
    return stream
  }
}

extension IncomingStream {
  fileprivate func send(event: ServerSentEvent) {
    let bytes = event.bytes
    send(bytes.span)
  }
}

/// The event streams of one connection.
final class EventStreams {
  fileprivate var streams = SlotTable<EventStream>()
  fileprivate private(set) var isClosed = false

  /// Ends the streams of a device that has lost its access. A wipe has closed its channels too.
  func endAll(isWiped: Bool) {
    for stream in streams.members { stream.endNow(with: isWiped ? .channelClosedByWipe : nil) }
  }

  /// Ends all streams, and any that opens later.
  func close() {
    isClosed = true
    endAll(isWiped: false)
  }
}
