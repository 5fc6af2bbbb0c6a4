import CLibUV
import Glibc
import SallyportWire
import Synchronization

/// The I/O driver of the product: a libuv loop, the kernel's sockets and c-ares.
final class LibUVDriver: IODriver {
  /// The loops that use libuv. Its callbacks hold no references, so each loop is kept for the life of the process.
  private static let attachedLoops = Locked<[EventLoop]>([])

  let handle: UnsafeMutablePointer<uv_loop_t> = .allocate(capacity: 1)
  private let wakeUp: UnsafeMutablePointer<uv_async_t> = .allocate(capacity: 1)
  private let endOfTurn: UnsafeMutablePointer<uv_prepare_t> = .allocate(capacity: 1)
  private let timer: UnsafeMutablePointer<uv_timer_t> = .allocate(capacity: 1)
  /// The thread that is inside `run`, or zero.
  private let runningThread = Atomic<pthread_t>(0)
  private var signalHandlers: [Int32: () -> Void] = [:]

  var turnTime: UInt64 { uv_now(handle) }

  var isOnLoop: Bool {
    let thread = runningThread.load(ordering: .relaxed)
    return thread == 0 || thread == pthread_self()
  }

  func attach(to loop: EventLoop) throws(SystemError) {
    try SystemError.check(uv: uv_loop_init(handle))
    try SystemError.check(uv: uv_async_init(handle, wakeUp) { LibUVDriver.loop(of: $0?.pointee.loop)?.runPostedJobs() })
    uv_timer_init(handle, timer)
    uv_prepare_init(handle, endOfTurn)
    uv_prepare_start(endOfTurn) { LibUVDriver.loop(of: $0?.pointee.loop)?.flushPending() }
    handle.pointee.data = Unmanaged.passUnretained(loop).toOpaque()
    Self.attachedLoops.withLock { $0.append(loop) }
  }

  func run() {
    runningThread.store(pthread_self(), ordering: .relaxed)
    uv_run(handle, UV_RUN_DEFAULT)
    runningThread.store(0, ordering: .relaxed)
  }

  func stop() {
    uv_stop(handle)
  }

  func wake() {
    uv_async_send(wakeUp)
  }

  func scheduleTimers(at time: UInt64) {
    let delay = time - min(time, turnTime)
    uv_timer_start(timer, { LibUVDriver.loop(of: $0?.pointee.loop)?.fireDueTimers() }, delay, 0)
  }

  func connect(to address: SocketAddress) throws(SystemError) -> any SocketHandle {
    try SystemSocket(connectingTo: address, driver: self)
  }

  func openDatagramSocket(to address: SocketAddress) throws(SystemError) -> any DatagramHandle {
    try SystemDatagramSocket(connectingTo: address, driver: self)
  }

  func makeDNSClient(for server: SocketAddress, timeout: Interval) throws(ResolutionFailure) -> any DNSClient {
    guard let loop = Self.loop(of: handle) else { throw .other("the driver has no loop") }
    return try AresChannel(server: server, timeout: timeout, on: loop)
  }

  func makeSeed() -> UInt64 {
    .random(in: 0 ... .max)
  }

  func handleSignal(_ signal: Int32, with handler: @escaping () -> Void) {
    signalHandlers[signal] = handler
    let watcher = UnsafeMutablePointer<uv_signal_t>.allocate(capacity: 1)
    uv_signal_init(handle, watcher)
    uv_signal_start(watcher, { LibUVDriver.loop(of: $0?.pointee.loop)?.libuv?.signalHandlers[$1]?() }, signal)
  }

  private static func loop(of handle: UnsafeMutablePointer<uv_loop_t>?) -> EventLoop? {
    handle?.pointee.data.map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
  }
}
