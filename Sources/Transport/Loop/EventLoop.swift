import Glibc
package import SallyportWire

/// Something with work that waits for the end of the loop's turn, so that all it gathered leaves in one write.
package protocol Flushable: AnyObject {
  func flush()
}

/// An event loop: timers, posted jobs and end-of-turn flushes, over an `IODriver`.
///
/// Everything that is made for a loop stays on the thread that runs it. Other threads may call only `post`.
package final class EventLoop: @unchecked Sendable {
  /// The memory that this loop's buffers borrow.
  package let blocks: BlockPool
  /// The number of closed sockets that still have bytes to deliver, which exiting would lose.
  package internal(set) var lingeringSockets = 0

  package let requestIntake = RequestIntake()
  /// Called before each read while the buffers hold more than `memoryThreshold` bytes. It may close any socket.
  package var onMemoryUse: (() -> Void)?
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  package var memoryThreshold = Int.max

  let driver: any IODriver
  /// The driver, if it is libuv. Listeners, signals and c-ares work only on that one.
  let libuv: LibUVDriver?
  let timers: TimerTable
  let deliveryMonitor = DeliveryMonitor()

  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var flushQueue: [any Flushable] = []
  private var flushing: [any Flushable] = []
  private let posted = Locked<[@Sendable () -> Void]>([])

  /// Makes a loop on libuv. It lives as long as the process does.
  package convenience init() throws(SystemError) {
    try self.init(driver: LibUVDriver(), blocks: BlockPool())
  }

  package init(driver: any IODriver, blocks: BlockPool) throws(SystemError) {
    self.driver = driver
    self.blocks = blocks
    libuv = driver as? LibUVDriver
    timers = TimerTable(driver: driver)
    try driver.attach(to: self)
  }

  /// Handles events until `stop` is called.
  package func run() {
    driver.run()
  }

  package func stop() {
    driver.stop()
  }

  /// Runs `job` on the loop's thread. Any thread may call this.
  package func post(_ job: @escaping @Sendable () -> Void) {
    posted.withLock { $0.append(job) }
    driver.wake()
  }

  /// Wraps a completion that belongs to this loop, so that another thread can call it, once. The completion runs on
  /// this loop, and what it has captured is released there too.
  package func threadSafeCallback<Value: Sendable>(_ completion: @escaping (Value) -> Void) -> @Sendable (Value) -> Void
  {
    nonisolated(unsafe) var completion: ((Value) -> Void)? = completion
    return { value in self.post { completion.take()?(value) } }
  }

  package func flushAtEndOfTurn(_ flushable: any Flushable) {
    assertOnLoop()
    flushQueue.append(flushable)
  }

  package func handleSignal(_ signal: Int32, with handler: @escaping () -> Void) {
    libuv?.handleSignal(signal, with: handler)
  }

  /// The monotonic clock in milliseconds, as it stood when this turn began.
  package var turnTime: UInt64 { driver.turnTime }

  /// A seed for choices that need not be secret.
  package func makeSeed() -> UInt64 {
    driver.makeSeed()
  }

  /// Stops a debug build if the caller is on another thread than the running loop. A release build checks nothing.
  @inline(__always) package func assertOnLoop() {
    assert(driver.isOnLoop, "an object was used from outside its event loop")
  }

  /// Calls `onMemoryUse` if that is due. One turn can read a hundred megabytes, so a timer would come too late.
  @inline(__always) func checkMemory() {
    if blocks.inUseBytes > memoryThreshold { onMemoryUse?() }
  }

  /// The libuv driver, for what works only on that one.
  func requireLibUV() throws(SystemError) -> LibUVDriver {
    guard let libuv else { throw SystemError(ENOTSUP) }
    return libuv
  }

  // MARK: For the driver

  package func runPostedJobs() {
    let jobs = posted.withLock { jobs in
      defer { jobs = [] }
      return jobs
    }
    for job in jobs { job() }
  }

  package func fireDueTimers() {
    timers.fireDue()
  }

  /// Ends the turn. One layer's flush gives the layer below something to flush, so this repeats until none is left.
  package func flushPending() {
    defer { requestIntake.beginTurn() }
    while !flushQueue.isEmpty {
      swap(&flushQueue, &flushing)
      for flushable in flushing { flushable.flush() }
      flushing.removeAll(keepingCapacity: true)
    }
  }
}
