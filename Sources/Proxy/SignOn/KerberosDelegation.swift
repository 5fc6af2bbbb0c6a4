import SallyportConfiguration
import SallyportKerberos
package import SallyportTransport

/// The state of constrained delegation that outlasts a reload: its threads, its counters, and the tickets of the latest
/// `kerberos` section.
package final class KerberosDelegation: Sendable {
  package struct Statistics {
    package var requests: [String: Int] = ["ok": 0, "refused": 0, "unavailable": 0, "failed": 0]
    package var cacheHits = 0
  }

  let kdcThreads = ThreadPool(threads: 8, queue: 1024)
  /// The threads that make tokens. They are separate, so that a KDC that hangs delays nobody who has a ticket.
  let tokenThreads = ThreadPool(threads: max(2, availableCores / 2), queue: 16384)
  package let statistics = Locked(Statistics())

  private let latest = Locked<TicketCache?>(nil)

  /// Returns the ticket cache for a `kerberos` section. It is the same cache for as long as the section stays the same.
  func tickets(under settings: Configuration.Kerberos?) -> TicketCache? {
    latest.withLock { cache in
      if cache?.settings != settings { cache = settings.map { TicketCache(under: $0, delegation: self) } }
      return cache
    }
  }
}
