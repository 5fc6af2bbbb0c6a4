import SallyportSecureStore

/// A session's use of its store's HTTP cache. Sessions share the entries, and each has a capacity of its own.
struct HTTPCache: Sendable {
  let entries: CacheStorage
  let capacity: Int

  init(in store: SecureStore, capacity: Int) {
    entries = CacheStorage.of(store)
    self.capacity = capacity
  }

  /// The largest body that is cached. A body is held in memory until it is whole.
  var largestBody: Int { min(capacity / 4, 32 << 20) }

  /// Empties the cache, and ends the background tasks that would put a response back.
  @NetworkActor func removeAll() async throws {
    for job in entries.revalidations.values { job.end(with: ClientError.cancelled) }
    try await blocking(entries.removeAll)
  }
}
