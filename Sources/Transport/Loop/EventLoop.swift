import CLibUV
package import SallyportWire

/// Something with work that waits for the end of the loop's turn, so that all it gathered leaves in one write.
package protocol Flushable: AnyObject {
  func flush()
}

/// One libuv loop. Everything made for a loop stays on the thread that runs it; only `post` may be called from others.
package final class EventLoop: @unchecked Sendable {
  /// A loop lives as long as the process does.
  private static let all: Locked<[EventLoop]> = Locked([])

  package let blocks = BlockPool()
  /// Sockets that were closed and still have bytes to deliver, which exiting would lose.
  package internal(set) var lingeringSockets = 0
  let handle: UnsafeMutablePointer<uv_loop_t> = .allocate(capacity: 1)
  let timers: TimerTable

  @exclusivity(unchecked) private var flushQueue: [any Flushable] = []
  private var flushing: [any Flushable] = []
  private let posted: Locked<[@Sendable () -> Void]> = Locked([])
  private let wakeUp: UnsafeMutablePointer<uv_async_t> = .allocate(capacity: 1)
  private let endOfTurn: UnsafeMutablePointer<uv_prepare_t> = .allocate(capacity: 1)
  private var signalHandlers: [Int32: () -> Void] = [:]

  package init() throws(SystemError) {
    try SystemError.check(uv: uv_loop_init(handle))
    timers = TimerTable(loop: handle)
    try SystemError.check(uv: uv_async_init(handle, wakeUp) { EventLoop.running($0?.pointee.loop)?.runPosted() })
    uv_prepare_init(handle, endOfTurn)
    uv_prepare_start(endOfTurn) { EventLoop.running($0?.pointee.loop)?.flushAll() }
    handle.pointee.data = Unmanaged.passUnretained(self).toOpaque()
    Self.all.withLock { $0.append(self) }
  }

  /// Returns after `stop`.
  package func run() {
    uv_run(handle, UV_RUN_DEFAULT)
  }

  package func stop() {
    uv_stop(handle)
  }

  /// Runs `job` on the loop's thread.
  package func post(_ job: @escaping @Sendable () -> Void) {
    posted.withLock { $0.append(job) }
    uv_async_send(wakeUp)
  }

  /// Wraps a completion that belongs to this loop, so that another thread can call it, once. What it holds is also let
  /// go of on this loop.
  package func threadSafeCallback<Value: Sendable>(_ completion: @escaping (Value) -> Void) -> @Sendable (Value) -> Void
  {
    nonisolated(unsafe) var completion: ((Value) -> Void)? = completion
    return { value in self.post { completion.take()?(value) } }
  }

  package func flushAtEndOfTurn(_ flushable: any Flushable) {
    flushQueue.append(flushable)
  }

  package func handleSignal(_ signal: Int32, with handler: @escaping () -> Void) {
    signalHandlers[signal] = handler
    let watcher = UnsafeMutablePointer<uv_signal_t>.allocate(capacity: 1)
    uv_signal_init(handle, watcher)
    uv_signal_start(watcher, { EventLoop.running($0?.pointee.loop)?.signalHandlers[$1]?() }, signal)
  }

  private static func running(_ handle: UnsafeMutablePointer<uv_loop_t>?) -> EventLoop? {
    handle?.pointee.data.map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
  }

  /// One layer's flush gives the layer below something to flush, so this goes on until nobody asks again.
  private func flushAll() {
    while !flushQueue.isEmpty {
      swap(&flushQueue, &flushing)
      for flushable in flushing { flushable.flush() }
      flushing.removeAll(keepingCapacity: true)
    }
  }

  private func runPosted() {
    let jobs = posted.withLock { jobs in
      defer { jobs = [] }
      return jobs
    }
    for job in jobs { job() }
  }
}
