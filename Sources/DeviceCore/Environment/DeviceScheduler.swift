package import FoundationEssentials
package import SallyportWire

/// The clocks and the actor that a device runs on: the client's event loop, or a simulation in tests.
///
/// This module's classes are not `Sendable`, and their async methods run on the caller's actor. Everything that the
/// scheduler calls back must run on that same actor.
package protocol DeviceScheduler: AnyObject {
  /// The wall clock, which jumps when it is set or the machine sleeps.
  var date: Date { get }
  /// The monotonic clock, which timers follow.
  var now: Instant { get }

  func random(in range: ClosedRange<Int>) -> Int
  func makeTimer() -> any DeviceTimer
  /// Starts a task on the actor.
  ///
  /// An async closure must have no capture list: Swift 6.3 runs one that has on its thread pool, although its type says
  /// otherwise. The tests' scheduler fails a test in which that happens.
  @discardableResult func spawn(_ body: @escaping () async -> Void) -> Task<Void, Never>
  /// Returns a function that any thread may call to have `action` run on the actor.
  func makeThreadSafe(_ action: @escaping () -> Void) -> @Sendable () -> Void
  /// Runs work that blocks, such as the disk or making a key, away from the actor.
  func runBlocking<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value
}

/// A timer that fires once. Starting it again replaces its deadline and its action.
package protocol DeviceTimer: AnyObject {
  func start(after delay: Duration, action: @escaping () -> Void)
  func cancel()
}

/// A value behind a lock, for the little state that other threads use too.
package protocol SharedValue<Value>: Sendable {
  associatedtype Value

  func withLock<Result>(_ body: (inout Value) -> Result) -> Result
}
