import SallyportCrypto
import SallyportDeviceProtocol
import SallyportProxy
import SallyportTransport
import SallyportWire

/// The event streams on which one connection's device is told of changes to its `DeviceView`.
final class ConfigurationWatches {
  /// The most watches that one device may have, on all its connections to this process.
  static let limitPerDevice = 256
  private static let limit = 4

  private let device: String
  private let share: RequesterShares
  private var watches: [ConfigurationWatch] = []
  private var isClosed = false

  init(of device: String, within share: RequesterShares) {
    self.device = device
    self.share = share
  }

  /// Starts a watch, which ends when `currentView` returns nil.
  func add(on stream: any IncomingStream, currentView: @escaping () -> DeviceView?) throws(LocalRequestError) {
    watches.removeAll { !$0.isOpen }
    guard watches.count < Self.limit else {
      throw LocalRequestError(429, "A connection may watch at most \(Self.limit) times.")
    }
    guard let lease = share.lease(1, for: .device(device)) else {
      throw LocalRequestError(429, "A device may watch at most \(Self.limitPerDevice) times.")
    }
    let watch = ConfigurationWatch(on: stream, holding: lease, currentView: currentView)
    if isClosed { watch.end() } else { watches.append(watch) }
  }

  /// Sends the view again if it has changed. A reload may refresh every device, so the work queues behind the traffic.
  func refresh(through deferredJobs: DeferredJobs, for requester: Requester) {
    for watch in watches { deferredJobs.add(for: watch, of: requester, watch.refresh) }
  }

  /// Ends all watches, and any that starts later. The device comes back on a new connection.
  func close() {
    isClosed = true
    for watch in watches { watch.end() }
    watches = []
  }
}

/// One event stream that carries a device's view: once at the start, and again whenever it differs.
private final class ConfigurationWatch: StreamDelegate {
  private let currentView: () -> DeviceView?
  private var stream: (any IncomingStream)?
  private var lease: RequesterShares.Lease?
  private var lastSent: Digest?

  init(on stream: any IncomingStream, holding lease: RequesterShares.Lease, currentView: @escaping () -> DeviceView?) {
    self.lease = lease
    self.stream = stream
    self.currentView = currentView
    stream.delegate = self
    stream.respond(.eventStream)
    send()
  }

  var isOpen: Bool { stream != nil }

  /// Sends the view if it has changed. A device that is not reading gets the latest view once it reads again.
  func refresh() {
    if stream?.isWritable == true { send() }
  }

  func end() {
    detach()?.finishAndClose()
  }

  func streamBecameWritable() { refresh() }
  func streamFailed(_ failure: StreamFailure) { detach()?.close() }
  func streamReceived(_ bytes: Bytes) {}
  func streamEnded(trailers: Fields?) {}

  private func detach() -> (any IncomingStream)? {
    lease = nil
    return stream.take()
  }

  private func send() {
    guard let view = currentView() else { return end() }
    let event = ServerSentEvent(.configuration, data: view.json).bytes
    let digest = Digest(of: event.span)
    if digest != lastSent { stream?.send(event.span) }
    lastSent = digest
  }
}
