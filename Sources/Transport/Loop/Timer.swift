package import SallyportWire

/// The receiver of a timer's expiry.
package protocol TimerDelegate: AnyObject {
  func timerFired()
}

/// A one-shot timer. While it is set, the loop keeps its delegate alive.
package struct Timer {
  fileprivate var slot = 0
  fileprivate var generation = -1

  package init() {}

  /// Sets the timer, replacing its previous deadline if it has one.
  package mutating func set(after interval: Interval, for delegate: any TimerDelegate, on loop: EventLoop) {
    loop.assertOnLoop()
    loop.timers.set(&self, after: interval, for: delegate)
  }

  package mutating func cancel(on loop: EventLoop) {
    loop.assertOnLoop()
    loop.timers.cancel(self)
  }
}

/// All the timers of a loop, in a flat table under one timer of the driver.
///
/// Nearly every timer is moved or cancelled before it is due. So that costs one store, and the rare sweep pays by
/// reading the whole table.
final class TimerTable {
  /// The step to which deadlines are rounded up, which bounds the sweeps in a second.
  private static let tickInMilliseconds: UInt64 = 10

  private struct Deadline {
    var due: UInt64 = .max
    /// Distinguishes the slot's current timer from those that had the slot before.
    var generation = 0
  }

  private let driver: any IODriver
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var delegates = SlotTable<any TimerDelegate>()
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var deadlines: [Deadline] = []
  private var nextSweep: UInt64 = .max

  init(driver: any IODriver) {
    self.driver = driver
  }

  func fireDue() {
    let now = driver.turnTime
    nextSweep = .max
    let expired = deadlines.indices.filter { deadlines[$0].due <= now }
    // One delegate may move or cancel another's timer.
    for slot in expired where deadlines[slot].due <= now { release(slot)?.timerFired() }
    if let due = deadlines.lazy.map(\.due).min(), due < nextSweep { scheduleSweep(at: due) }
  }

  fileprivate func set(_ timer: inout Timer, after interval: Interval, for delegate: any TimerDelegate) {
    if !isSet(timer) {
      timer.slot = delegates.insert(delegate)
      if timer.slot == deadlines.count { deadlines.append(Deadline()) }
      timer.generation = deadlines[timer.slot].generation
    }
    let exact = driver.turnTime + UInt64(max(0, interval.nanoseconds / 1_000_000))
    let due = (exact / Self.tickInMilliseconds + 1) * Self.tickInMilliseconds
    deadlines[timer.slot].due = due
    if due < nextSweep { scheduleSweep(at: due) }
  }

  fileprivate func cancel(_ timer: Timer) {
    if isSet(timer) { _ = release(timer.slot) }
  }

  private func isSet(_ timer: Timer) -> Bool {
    timer.generation >= 0 && deadlines[timer.slot].generation == timer.generation
  }

  private func release(_ slot: Int) -> (any TimerDelegate)? {
    deadlines[slot] = Deadline(generation: deadlines[slot].generation + 1)
    return delegates.remove(at: slot)
  }

  private func scheduleSweep(at due: UInt64) {
    nextSweep = due
    driver.scheduleTimers(at: due)
  }
}
