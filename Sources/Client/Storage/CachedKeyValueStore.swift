import SallyportSecureStore
import SallyportTransport

/// A `KeyValueStore` with a copy in memory of the records that were read lately, so that a request seldom waits for the
/// disk. The copy is used only while the store's catalog is unchanged, and is dropped when the store is locked or wiped.
final class CachedKeyValueStore<Value: Codable & Equatable & Sendable>: Sendable {
  private struct Memory {
    var watch: StoreWatch?
    /// The version of the catalog for which `values` hold.
    var version: StoreWatch.Version?
    /// The records, with nil for one that is known to be missing.
    var values = RecentValues<String, Value?>(limit: 4 << 20)
  }

  /// The memory that a record is assumed to need in addition to `size`.
  private static var overhead: Int { 512 }

  /// The records themselves, for all that is not a lookup. Changes to them are noticed like those of another process.
  let records: KeyValueStore<Value>
  private let store: SecureStore?
  private let size: @Sendable (Value) -> Int
  private let memory = Locked(Memory())

  init(_ name: String, in store: SecureStore?, limit: Int, size: @escaping @Sendable (Value) -> Int = { _ in 0 }) {
    records = KeyValueStore(name, in: store, limit: limit)
    self.store = store
    self.size = size
  }

  /// Returns a record or nil for each key, if all are known without the disk. It doesn't block.
  func cachedValues(for keys: [String]) -> [Value?]? {
    guard store != nil else { return try? keys.map(records.value) }
    return memory.withLock { memory in
      guard let version = memory.watch?.version(waiting: false), version == memory.version else { return nil }
      let values: [Value?] = keys.compactMap { memory.values.value(for: $0) }
      return values.count == keys.count ? values : nil
    }
  }

  /// Returns a record or nil for each key. It blocks unless they are cached.
  func values(for keys: [String]) throws -> [Value?] {
    if let cached = cachedValues(for: keys) { return cached }
    guard let store else { return try keys.map(records.value) }
    let known = memory.withLock { $0.watch }
    let watch = try known ?? store.watchCatalog { [weak self] in self?.memory.withLock { $0 = Memory() } }
    // The version is read first, so that a change during the reads makes the copy outdated.
    let version = watch.version(waiting: true)
    let values = try keys.map(records.value)
    memory.withLock { memory in
      guard watch.isOpen else { return }
      if memory.watch !== watch || memory.version != version { memory = Memory(watch: watch, version: version) }
      for (key, value) in zip(keys, values) {
        memory.values.set(value, size: Self.overhead + (value.map(size) ?? 0), for: key)
      }
    }
    return values
  }
}
