import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Holds one pipe back while its identity is over its bandwidth.
final class Throttle: TimerDelegate {
  private let identity: Identity
  private let worker: Worker
  private var held: Pipe?
  private var timer = Timer()

  init(for identity: Identity, on worker: Worker) {
    self.identity = identity
    self.worker = worker
  }

  var isHolding: Bool { held != nil }

  /// A pipe that starts is charged nothing but must wait too, or each new request would get its first read free.
  func charge(_ bytes: Int, to pipe: Pipe) {
    guard let rate = worker.limits.bandwidthPerIdentity,
      let wait = worker.shared.userQuotas.charge(bytes: bytes, to: identity, perSecond: rate)
    else { return }
    held = pipe
    pipe.source.pauseReading()
    timer.set(after: wait, for: self, on: worker.loop)
  }

  func cancel() {
    held = nil
    timer.cancel(on: worker.loop)
  }

  func timerFired() {
    held.take()?.resume()
  }
}
