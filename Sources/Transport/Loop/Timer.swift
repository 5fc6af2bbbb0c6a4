import CLibUV
package import SallyportWire

package protocol TimerDelegate: AnyObject {
  func timerFired()
}

/// One object's deadline. While it is set, the loop keeps the owner alive.
package struct Timer {
  fileprivate var slot = 0
  fileprivate var generation = -1

  package init() {}

  /// Replaces the earlier deadline, if there is one.
  package mutating func set(after interval: Interval, for owner: any TimerDelegate, on loop: EventLoop) {
    loop.timers.set(&self, after: interval, for: owner)
  }

  package mutating func cancel(on loop: EventLoop) {
    loop.timers.cancel(self)
  }
}

/// All the deadlines of a loop, in a flat table under one libuv timer. Nearly every deadline is moved or cancelled
/// before it is due, so that costs one store, and the rare sweep pays by reading the whole table.
final class TimerTable {
  /// Deadlines are rounded up to this, which bounds the sweeps in a second.
  private static let tickInMilliseconds: UInt64 = 10

  private struct Deadline {
    var due: UInt64 = .max
    /// Tells a slot's present timer from those that had it before.
    var generation = 0
  }

  private let loop: UnsafeMutablePointer<uv_loop_t>
  private let timer: UnsafeMutablePointer<uv_timer_t> = .allocate(capacity: 1)
  @exclusivity(unchecked) private var owners = SlotTable<any TimerDelegate>()
  @exclusivity(unchecked) private var deadlines: [Deadline] = []
  private var nextSweep: UInt64 = .max

  init(loop: UnsafeMutablePointer<uv_loop_t>) {
    self.loop = loop
    uv_timer_init(loop, timer)
    timer.pointee.data = Unmanaged.passUnretained(self).toOpaque()
  }

  fileprivate func set(_ timer: inout Timer, after interval: Interval, for owner: any TimerDelegate) {
    if !isSet(timer) {
      timer.slot = owners.insert(owner)
      if timer.slot == deadlines.count { deadlines.append(Deadline()) }
      timer.generation = deadlines[timer.slot].generation
    }
    let exact = uv_now(loop) + UInt64(max(0, interval.nanoseconds / 1_000_000))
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
    return owners.remove(at: slot)
  }

  private func scheduleSweep(at due: UInt64) {
    nextSweep = due
    let sweep: uv_timer_cb = { timer in
      if let table = timer?.pointee.data { Unmanaged<TimerTable>.fromOpaque(table).takeUnretainedValue().sweep() }
    }
    uv_timer_start(timer, sweep, due - min(due, uv_now(loop)), 0)
  }

  private func sweep() {
    let now = uv_now(loop)
    nextSweep = .max
    let expired = deadlines.indices.filter { deadlines[$0].due <= now }
    // One owner may move or cancel another's timer.
    for slot in expired where deadlines[slot].due <= now { release(slot)?.timerFired() }
    if let due = deadlines.lazy.map(\.due).min(), due < nextSweep { scheduleSweep(at: due) }
  }
}
