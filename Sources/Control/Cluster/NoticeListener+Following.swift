import Glibc
import SallyportRegistry
import SallyportTransport

extension NoticeListener {
  private static let microsecondsBetweenTries: useconds_t = 250_000

  /// Listens on a thread of its own. News that comes while `loop` is busy is passed on together.
  func follow(on loop: EventLoop, with hear: @escaping @Sendable (RegistryNotice) -> Void) throws {
    let unheard = Locked<RegistryNotice?>(nil)
    try startThread {
      while true {
        // The registryWriter's own connection reports what is wrong.
        guard let news = try? self.next() else {
          usleep(Self.microsecondsBetweenTries)
          continue
        }
        let isFirst = unheard.withLock { unheard in
          guard unheard?.add(news) == nil else { return false }
          unheard = news
          return true
        }
        if isFirst { loop.post { unheard.withLock { $0.take() }.map(hear) } }
      }
    }
  }
}
