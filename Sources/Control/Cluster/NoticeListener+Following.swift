import Glibc
import SallyportRegistry
import SallyportTransport

extension NoticeListener {
  private static let microsecondsBetweenTries: useconds_t = 250_000

  /// Listens on a thread of its own, and calls `handler` on `loop`. Notices that arrive while the loop is busy are merged.
  func follow(on loop: EventLoop, with handler: @escaping @Sendable (RegistryNotice) -> Void) throws {
    let pending = Locked<RegistryNotice?>(nil)
    try startThread {
      while true {
        // The registry writer's own connection reports what is wrong.
        guard let notice = try? self.next() else {
          usleep(Self.microsecondsBetweenTries)
          continue
        }
        let isFirst = pending.withLock { pending in
          let isFirst = pending == nil
          if isFirst { pending = notice } else { pending?.add(notice) }
          return isFirst
        }
        guard isFirst else { continue }
        loop.post {
          if let merged = pending.withLock({ $0.take() }) { handler(merged) }
        }
      }
    }
  }
}
