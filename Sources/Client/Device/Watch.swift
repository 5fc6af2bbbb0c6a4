import FoundationEssentials
import SallyportWire

/// Keeps a device's event stream from the gateway open, and connects again, with back-off, when it breaks.
@Network final class Watch {
  /// A stream that ends sooner is not opened again at once.
  private static let leastLife: Interval = .seconds(1)

  /// Whether the device has acted on the gateway's present view.
  private(set) var isLive = false

  /// Notified when a view has been dealt with, and when an attempt has failed.
  private let signal = Signal()
  private let start: Instant = .now
  private weak var runtime: DeviceRuntime?
  private let uplink: Uplink
  private let path: String
  private var lastFailure: (error: ClientError, at: Instant)?
  private var task: Task<Void, Never>?
  private var pause: Task<Void, any Error>?
  private var events: EventReader?
  /// Set when all that the present stream has said, or may yet say, is out of date.
  private var isStale = false

  init(for runtime: DeviceRuntime, appVersion: String?) {
    self.runtime = runtime
    uplink = runtime.uplink
    var query = URLComponents()
    query.queryItems = [("libraryVersion", Device.libraryVersion), ("appVersion", appVersion)].compactMap {
      name, value in
      value.map { URLQueryItem(name: name, value: $0) }
    }
    path = "configuration?" + (query.percentEncodedQuery ?? "").replacing("+", with: "%2B")
    task = Task { await run() }
  }

  func stop() {
    task.take()?.cancel()
    restart()
    signal.notify()
  }

  /// Opens the stream anew, as after a renewal.
  func restart() {
    isLive = false
    isStale = true
    events?.close()
    pause?.cancel()
  }

  /// Waits until the watch is live, or an attempt that ends after `start` has failed, and gives that failure.
  func outcome(since start: Instant) async throws -> ClientError? {
    func failure() -> ClientError? { lastFailure.flatMap { $0.at >= start ? $0.error : nil } }
    if !isLive, failure() == nil { pause?.cancel() }
    try await signal.wait { isLive || task == nil || failure() != nil }
    return isLive ? nil : failure() ?? .cancelled
  }

  func firstOutcome() async throws -> ClientError? { try await outcome(since: start) }

  private func run() async {
    var backoff = Backoff()
    while !Task.isCancelled {
      let began = Instant.now
      isStale = false
      var failure: ClientError?
      do { try await follow() } catch { failure = ClientError(wrapping: error) }
      runtime?.noteContact()
      let wasLive = isLive
      isLive = false
      // A stream that breaks says nothing yet of whether a new one can be had.
      if let failure, !wasLive, !Task.isCancelled, !isStale || failure.isOfAbsentGateway {
        lastFailure = (failure, .now)
        runtime?.watchFailed(with: failure)
      }
      signal.notify()
      let hasLasted = wasLive && .now - began > Self.leastLife
      if hasLasted { backoff = Backoff() }
      // The gateway ends the stream when it drains, and its successor is there already.
      guard !isStale, !hasLasted || failure != nil else { continue }
      let sleep = Task { [length = backoff.next()] in try await Task.sleep(for: length) }
      pause = sleep
      _ = await sleep.result
    }
  }

  private func follow() async throws {
    let reader = EventReader(try await uplink.open("GET", path, fields: ["Accept": "text/event-stream"]))
    events = reader
    defer { reader.close() }
    while !isStale, let event = try await reader.next() {
      guard event.name == "configuration", !isStale else { continue }
      isLive = false
      try await runtime?.hear(DeviceView(fromGateway: event.data))
      isLive = !isStale
      signal.notify()
    }
    guard isLive || isStale else {
      throw ClientError(.gatewayUnreachable, "the gateway ended the stream of events before the first")
    }
  }
}
