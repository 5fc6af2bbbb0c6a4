import FoundationEssentials
import SallyportSecureStore
import SallyportTransport

/// A store of small records by name: a folder of JSON files in the secure store, or without a store, a table in memory.
/// Its calls block. Beyond its limit, the records that changed longest ago go.
struct KeyValueStore<Value: Codable & Equatable & Sendable>: Sendable {
  private let folder: String
  private let store: SecureStore?
  private let limit: Int
  private let memory: Locked<[String: (value: Value, changed: Date)]> = Locked([:])

  init(_ name: String, in store: SecureStore?, limit: Int = .max) {
    folder = "\(SecureStore.libraryFolder)/\(name)"
    self.store = store
    self.limit = limit
  }

  func keys() throws -> [String] {
    guard let store else { return memory.withLock { Array($0.keys) } }
    return try unlessMissing { try store.contentsOfDirectory(at: folder) } ?? []
  }

  func value(for key: String) throws -> Value? {
    guard let store else { return memory.withLock { $0[key]?.value } }
    return try unlessMissing { try store.contents(ofFile: "\(folder)/\(key)") }.map {
      try JSONDecoder().decode(Value.self, from: $0)
    }
  }

  /// Changes a record while no other thread or process can. Nothing is written if it stays the same.
  func update(_ key: String, _ change: (inout Value?) -> Void) throws {
    guard let store else { return updateInMemory(key, change) }
    try store.withLock(named: folder) {
      let earlier = try value(for: key)
      var value = earlier
      change(&value)
      guard value != earlier else { return }
      guard let value else { return try store.removeItem(at: "\(folder)/\(key)") }
      if earlier == nil {
        try store.createDirectory(at: folder, withIntermediateDirectories: true)
        let names = limit == .max ? [] : try keys()
        let surplus = try surplus(of: names) { try store.attributesOfItem(at: "\(folder)/\($0)").modificationDate }
        for name in surplus { try store.removeItem(at: "\(folder)/\(name)") }
      }
      try store.write(JSONEncoder().encode(value), toFile: "\(folder)/\(key)")
    }
  }

  func removeAll() throws {
    guard let store else { return memory.withLock { $0 = [:] } }
    try store.withLock(named: folder) { _ = try unlessMissing { try store.removeItem(at: folder) } }
  }

  private func updateInMemory(_ key: String, _ change: (inout Value?) -> Void) {
    memory.withLock { records in
      var value = records[key]?.value
      change(&value)
      if value != nil, records[key] == nil {
        for name in surplus(of: records.keys, changed: { [records] in records[$0]?.changed ?? .distantPast }) {
          records[name] = nil
        }
      }
      records[key] = value.map { ($0, Date()) }
    }
  }

  /// Returns the records to evict. A tenth goes at once, so that a full store is not sorted for each new record.
  private func surplus(of names: some Collection<String>, changed: (String) throws -> Date) rethrows -> [String] {
    guard names.count >= limit else { return [] }
    return try names.map { ($0, try changed($0)) }.sorted { $0.1 < $1.1 }.prefix(limit / 10 + 1).map(\.0)
  }
}

extension SecureStore {
  /// The folder for everything that the library keeps. The rest of the store is the app's.
  static let libraryFolder = ".sallyport"
}

func unlessMissing<Value>(_ body: () throws -> Value) throws -> Value? {
  do { return try body() } catch let error as SecureStoreError where error.kind == .notFound { return nil }
}
