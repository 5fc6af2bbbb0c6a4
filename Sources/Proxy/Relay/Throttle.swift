import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Pauses one pipe while its user is over `limits.bandwidth_per_identity`.
final class Throttle: TimerDelegate {
  private let identity: Identity
  private let quotas: UserQuotas
  private let loop: EventLoop
  /// Returns the limit in bytes a second. It is asked each time, since a reload may change or lift it.
  private let currentRate: () -> Int?
  private var pausedPipe: Pipe?
  private var timer = Timer()

  init(for identity: Identity, quotas: UserQuotas, on loop: EventLoop, currentRate: @escaping () -> Int?) {
    self.identity = identity
    self.quotas = quotas
    self.loop = loop
    self.currentRate = currentRate
  }

  var isHolding: Bool { pausedPipe != nil }

  /// Counts bytes against the user, and pauses the pipe if that is in debt.
  ///
  /// A pipe that starts is charged nothing but must wait too, or each new request would get its first read free.
  func charge(_ bytes: Int, to pipe: Pipe) {
    guard let rate = currentRate(), let wait = quotas.charge(bytes: bytes, to: identity, perSecond: rate) else {
      return
    }
    pausedPipe = pipe
    pipe.source.pauseReading()
    timer.set(after: wait, for: self, on: loop)
  }

  func cancel() {
    pausedPipe = nil
    timer.cancel(on: loop)
  }

  func timerFired() {
    pausedPipe.take()?.resume()
  }
}
