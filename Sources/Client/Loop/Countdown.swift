import SallyportTransport
import SallyportWire

/// A deadline on the loop that can be moved cheaply.
@Network final class Countdown: @Network AlarmOwner {
  private var alarm: Alarm = Alarm()
  private var action: (() -> Void)?

  nonisolated init() {}

  func start(_ interval: Interval, then action: @escaping () -> Void) {
    self.action = action
    alarm.set(after: interval, for: self, on: Network.loop)
  }

  func cancel() {
    action = nil
    alarm.cancel(on: Network.loop)
  }

  func alarmRang() {
    action.take()?()
  }
}

extension Interval {
  /// At most a century, so that no sum overflows.
  init(_ duration: Duration) {
    let (seconds, attoseconds) = max(.zero, min(duration, .seconds(100 * 365 * 86400))).components
    self.init(nanoseconds: Int(seconds) * 1_000_000_000 + Int(attoseconds / 1_000_000_000))
  }
}
