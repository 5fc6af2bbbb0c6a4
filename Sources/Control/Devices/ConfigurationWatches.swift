import SallyportCrypto
import SallyportProxy
import SallyportTransport
import SallyportWire

/// The event streams on which one connection's device hears of changes to its view.
final class ConfigurationWatches {
  private static let limit = 4

  private var watches: [ConfigurationWatch] = []
  private var isClosed = false

  func add(on stream: any IncomingStream, for certificate: DeviceCertificate, on worker: Worker)
    throws(LocalRequestError)
  {
    watches.removeAll { !$0.isOpen }
    guard watches.count < Self.limit else {
      throw LocalRequestError(429, "A connection may watch at most \(Self.limit) times.")
    }
    let watch = ConfigurationWatch(on: stream, for: certificate, on: worker)
    if isClosed { watch.end() } else { watches.append(watch) }
  }

  /// After a reload that may be every device's, so it waits its turn behind the traffic.
  func refresh(through backlog: DeferredJobs) {
    for watch in watches { backlog.add(for: watch, watch.refresh) }
  }

  /// The device comes back on a new connection.
  func close() {
    isClosed = true
    for watch in watches { watch.end() }
    watches = []
  }
}

private final class ConfigurationWatch: StreamDelegate {
  private let certificate: DeviceCertificate
  private let worker: Worker
  private var stream: (any IncomingStream)?
  private var lastSent: Digest?

  init(on stream: any IncomingStream, for certificate: DeviceCertificate, on worker: Worker) {
    self.stream = stream
    self.certificate = certificate
    self.worker = worker
    stream.delegate = self
    stream.respond(.ofEventStream)
    send()
  }

  var isOpen: Bool { stream != nil }

  /// A device that reads nothing is sent nothing, and gets the latest view when it does.
  func refresh() {
    if stream?.isWritable == true { send() }
  }

  func end() {
    stream.take()?.finishAndClose()
  }

  func streamBecameWritable() { refresh() }
  func streamFailed(_ failure: StreamFailure) { stream.take()?.close() }
  func streamReceived(_ bytes: Bytes) {}
  func streamEnded(trailers: Fields?) {}

  private func send() {
    guard let admission = try? worker.snapshot.authenticator.device(certificate.id, from: certificate.authority),
      let view = try? DeviceView(of: admission, showing: certificate, under: worker.snapshot)
    else { return end() }
    let event = Array("event: configuration\ndata: ".utf8) + view.json + "\n\n".utf8
    let digest = Digest(of: event.span)
    if digest != lastSent { stream?.send(event.span) }
    lastSent = digest
  }
}
