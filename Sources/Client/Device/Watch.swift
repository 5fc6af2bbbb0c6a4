import FoundationEssentials
import SallyportWire

/// Keeps a device's event stream from the gateway open, and connects again, with back-off, when it breaks.
@Network final class Watch {
  /// Notified when a view has been dealt with, and when an attempt has failed.
  let signal: Signal = Signal()
  /// Whether the device has acted on the gateway's present view.
  private(set) var isLive: Bool = false
  private(set) var lastFailure: (error: ClientError, at: Instant)?

  private weak var runtime: DeviceRuntime?
  private let uplink: Uplink
  private let path: String
  private var task: Task<Void, Never>?
  private var pause: Task<Void, any Error>?
  private var events: EventReader?

  init(for runtime: DeviceRuntime, appVersion: String?) {
    (self.runtime, uplink) = (runtime, runtime.uplink)
    var query = URLComponents()
    query.queryItems = [("libraryVersion", Device.libraryVersion), ("appVersion", appVersion)].compactMap {
      name, value in
      value.map { URLQueryItem(name: name, value: $0) }
    }
    path = "configuration?" + (query.percentEncodedQuery ?? "").replacing("+", with: "%2B")
    task = Task { await run() }
  }

  var isStopped: Bool { task == nil }

  func stop() {
    task.take()?.cancel()
    pause?.cancel()
    events?.close()
    isLive = false
    signal.notify()
  }

  /// Opens the stream anew, as after a renewal.
  func restart() {
    isLive = false
    events?.close()
    pause?.cancel()
  }

  /// Waits until the watch is live, or an attempt that ends after `start` has failed, and gives that failure.
  func outcome(since start: Instant) async throws -> ClientError? {
    func failure() -> ClientError? { lastFailure.flatMap { $0.at >= start ? $0.error : nil } }
    if !isLive, failure() == nil { pause?.cancel() }
    try await signal.wait { isLive || isStopped || failure() != nil }
    return isLive ? nil : failure() ?? .cancelled
  }

  private func run() async {
    var backoff = Backoff()
    while !Task.isCancelled {
      let began = Instant.now
      var isRestart = false
      do {
        try await follow()
        // The gateway ends the stream when it drains, and its successor is there already.
        isRestart = .now - began > .seconds(1)
      } catch {
        let error = ClientError(wrapping: error)
        isRestart = error.code == .cancelled
        // A stream that breaks says nothing yet of whether a new one can be had.
        if !isRestart, !isLive {
          lastFailure = (error, .now)
          runtime?.watchFailed(with: error)
        }
      }
      if isLive, .now - began > .seconds(1) { backoff = Backoff() }
      isLive = false
      signal.notify()
      guard !isRestart else { continue }
      let sleep = Task { [length = backoff.next()] in try await Task.sleep(for: length) }
      pause = sleep
      _ = await sleep.result
    }
  }

  private func follow() async throws {
    let reader = EventReader(try await uplink.open("GET", path, fields: ["Accept": "text/event-stream"]))
    events = reader
    defer { reader.close() }
    var hasHeard = false
    while let event = try await reader.next() {
      guard event.name == "configuration" else { continue }
      guard let runtime, try await runtime.hear(DeviceView(fromGateway: event.data)), !isStopped else {
        throw ClientError.cancelled
      }
      (isLive, hasHeard) = (true, true)
      signal.notify()
    }
    guard hasHeard else {
      throw ClientError(.gatewayUnreachable, "the gateway ended the stream of events before the first")
    }
  }
}
