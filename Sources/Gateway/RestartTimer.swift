import SallyportTransport
import SallyportWire

/// Spaces out and limits the attempts to replace a successor that has died.
final class RestartTimer: TimerDelegate {
  /// The pause before each attempt. The later ones give a passing fault time to clear.
  private var pauses: ArraySlice<Interval> = [.seconds(0), .milliseconds(500), .seconds(2)]
  private let loop: EventLoop
  private var timer = Timer()
  private var attempt: (() -> Void)?

  init(on loop: EventLoop) {
    self.loop = loop
  }

  /// Calls `attempt` after the next pause. Returns false if no attempt is left.
  func schedule(_ attempt: @escaping () -> Void) -> Bool {
    guard let pause = pauses.popFirst() else { return false }
    self.attempt = attempt
    timer.set(after: pause, for: self, on: loop)
    return true
  }

  func timerFired() {
    attempt.take()?()
  }
}
