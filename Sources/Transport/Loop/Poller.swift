import CLibUV

struct Readiness: OptionSet {
  let rawValue: Int32

  static let readable = Readiness(rawValue: Int32(UV_READABLE.rawValue))
  static let writable = Readiness(rawValue: Int32(UV_WRITABLE.rawValue))
  /// Keeps a descriptor watched for errors while there is nothing to read or write for.
  static let trouble = Readiness(rawValue: Int32(UV_PRIORITIZED.rawValue))
  /// Only ever reported. The poller has stopped.
  static let failed = Readiness(rawValue: 1 << 16)
}

protocol PollerOwner: AnyObject {
  func descriptor(_ descriptor: Int32, became readiness: Readiness)
}

/// Watches one descriptor, and keeps its owner alive until `close`. Reads and writes are the owner's, which saves the
/// requests and stable buffers that libuv's own streams need.
final class Poller {
  private let descriptor: Int32
  private var handle: UnsafeMutablePointer<uv_poll_t>?
  private var owner: (any PollerOwner)?
  private var interest: Readiness = []

  init(_ descriptor: Int32, on loop: EventLoop) throws(SystemError) {
    let handle = UnsafeMutablePointer<uv_poll_t>.allocate(capacity: 1)
    let status = uv_poll_init_socket(loop.handle, handle, descriptor)
    if status < 0 { handle.deallocate() }
    try SystemError.check(uv: status)
    self.descriptor = descriptor
    self.handle = handle
    handle.pointee.data = Unmanaged.passRetained(self).toOpaque()
  }

  func watch(for wanted: Readiness, owner: any PollerOwner) {
    guard wanted != interest, let handle else { return }
    interest = wanted
    self.owner = owner
    uv_poll_start(handle, wanted.rawValue) { handle, status, events in
      guard let data = handle?.pointee.data else { return }
      // The handle's reference is given up only after the turn's events.
      Unmanaged<Poller>.fromOpaque(data)._withUnsafeGuaranteedRef {
        $0.report(status < 0 ? .failed : Readiness(rawValue: events))
      }
    }
  }

  /// The descriptor may be closed as soon as this returns.
  func close() {
    guard let handle = handle.take() else { return }
    owner = nil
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
    owner?.descriptor(descriptor, became: readiness)
  }
}
