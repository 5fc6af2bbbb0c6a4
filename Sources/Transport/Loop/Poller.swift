import CLibUV

/// What a socket is ready for, or what it is watched for.
package struct Readiness: OptionSet, Sendable {
  package let rawValue: Int32

  package init(rawValue: Int32) {
    self.rawValue = rawValue
  }

  package static var readable: Readiness { Readiness(rawValue: Int32(UV_READABLE.rawValue)) }
  package static var writable: Readiness { Readiness(rawValue: Int32(UV_WRITABLE.rawValue)) }
  /// Keeps a socket watched for errors and hang-ups while nothing is to be read or written.
  package static var hangUp: Readiness { Readiness(rawValue: Int32(UV_PRIORITIZED.rawValue)) }
  /// The socket has an error, and is no longer watched. This is only ever reported, never asked for.
  package static var failed: Readiness { Readiness(rawValue: 1 << 16) }
}

/// The receiver of a watched socket's events.
package protocol ReadinessObserver: AnyObject {
  func socketBecame(_ readiness: Readiness)
}

/// Watches one descriptor with libuv, and keeps its observer alive until `close`.
///
/// The observer reads and writes for itself, which saves the requests and stable buffers that libuv's streams need.
final class Poller {
  private var handle: UnsafeMutablePointer<uv_poll_t>?
  private var observer: (any ReadinessObserver)?
  private var interest: Readiness = []

  init(_ descriptor: Int32, driver: LibUVDriver) throws(SystemError) {
    let handle = UnsafeMutablePointer<uv_poll_t>.allocate(capacity: 1)
    let status = uv_poll_init_socket(driver.handle, handle, descriptor)
    if status < 0 { handle.deallocate() }
    try SystemError.check(uv: status)
    self.handle = handle
    handle.pointee.data = Unmanaged.passRetained(self).toOpaque()
  }

  func watch(for wanted: Readiness, observer: any ReadinessObserver) {
    guard wanted != interest, let handle else { return }
    interest = wanted
    self.observer = observer
    uv_poll_start(handle, wanted.rawValue) { handle, status, events in
      guard let data = handle?.pointee.data else { return }
      // The handle's reference is given up only after the turn's events.
      Unmanaged<Poller>.fromOpaque(data)._withUnsafeGuaranteedRef {
        $0.report(status < 0 ? .failed : Readiness(rawValue: events))
      }
    }
  }

  /// Stops watching. The descriptor may be closed as soon as this returns.
  func close() {
    guard let handle = handle.take() else { return }
    observer = nil
    uv_close(UnsafeMutableRawPointer(handle).assumingMemoryBound(to: uv_handle_t.self)) { handle in
      if let data = handle?.pointee.data { Unmanaged<Poller>.fromOpaque(data).release() }
      handle?.deallocate()
    }
  }

  private func report(_ readiness: Readiness) {
    if readiness == .failed, let handle {
      uv_poll_stop(handle)
      interest = []
    }
    observer?.socketBecame(readiness)
  }
}
