import SallyportSecureStore
import SallyportTransport

/// The HTTP cache of one store, which all its sessions share: a `CacheMemory` in front of a `CacheDatabase`.
///
/// The memory answers only while the database's file is as it was last seen, so a change by another process holds at
/// once. Responses are written in batches, shortly after they arrive. A removal is written before its call returns.
final class CacheStorage: Sendable {
  private struct State {
    var memory = CacheMemory()
    /// The watch on the open database. While it is nil, the memory holds no URL and no response.
    var watch: StoreWatch?
    /// The version and the revision of the database with which the memory agrees.
    var version: StoreWatch.Version?
    var revision: CacheDatabase.Revision?
    var isAnnounced = false
    var isWriteScheduled = false

    var isCurrent: Bool { version != nil && watch?.version(waiting: false) == version }

    mutating func close() {
      announce(false)
      memory.close()
      watch = nil
      version = nil
      revision = nil
    }

    /// Tells other processes whether there are unsaved responses, which their invalidations must then reach.
    mutating func announce(_ hasUnsaved: Bool) {
      if hasUnsaved != isAnnounced { watch?.announceUnsavedChanges(hasUnsaved) }
      isAnnounced = hasUnsaved
    }
  }

  private struct Reference {
    weak var cache: CacheStorage?
  }

  private static let closed = ClientError(.localError, "the store has been locked, or its cache removed")
  private static let all: Locked<[Reference]> = Locked([])

  /// The tasks that revalidate a response in the background.
  @NetworkActor var revalidations: [CacheKey: Job] = [:]
  private let store: SecureStore
  /// The state, whose lock is never held while anything waits for the disk.
  private let state = Locked(State())
  /// The open database, whose lock is held for as long as it is used. It is taken before that of `state`.
  private let database: Locked<CacheDatabase?> = Locked(nil)

  private init(in store: SecureStore) {
    self.store = store
  }

  /// Returns the cache of a store. It lasts while a session has it, or a write is due.
  static func of(_ store: SecureStore) -> CacheStorage {
    all.withLock { all in
      all.removeAll { $0.cache == nil }
      if let existing = all.lazy.compactMap(\.cache).first(where: { $0.store === store }) { return existing }
      let cache = CacheStorage(in: store)
      all.append(Reference(cache: cache))
      return cache
    }
  }

  // MARK: For requests
  // A cache that fails, as on a full disk, costs only a request, so these throw nothing.

  @NetworkActor func entry(for key: CacheKey) async -> CacheEntry? {
    switch state.withLock({ $0.isCurrent ? $0.memory.lookUp(key) : .unknown }) {
    case .found(let entry): entry
    case .missing: nil
    case .unknown: try? await blocking { try self.load(key) }
    }
  }

  /// Stores a response. It waits for the disk only once there is much to write.
  @NetworkActor func save(_ entry: CacheEntry, for key: CacheKey, capacity: Int) async {
    let unsavedSize = change { state in
      state.announce(true)
      state.memory.save(entry, for: key, capacity: capacity)
    }
    if unsavedSize > min(capacity / 8, 2 << 20) { try? await blocking(writeChanges) }
  }

  /// Replaces a response's head, unless the entry has been replaced or removed since `earlier` was read.
  @NetworkActor func refresh(_ earlier: StoredResponse, with head: StoredResponse, for key: CacheKey) {
    change { $0.memory.refresh(earlier, with: head, for: key) }
  }

  /// Removes an entry that is about to be replaced. That reaches the disk with the next batch.
  @NetworkActor func prepareToReplace(_ key: CacheKey) async {
    if !state.withLock({ $0.isCurrent }) { try? await blocking { try self.withDatabase { _ in } } }
    change { $0.memory.remove(key) }
  }

  /// Removes an entry, and from the disk too before it returns.
  /// - Parameter isInvalidation: Whether the resource has changed, so that the unsaved responses of other processes
  ///   must go too.
  @NetworkActor func remove(_ key: CacheKey, isInvalidation: Bool) async {
    let isDone = state.withLock { state in
      guard let watch = state.watch else { return false }
      state.memory.remove(key)
      // In this order, since another process ends its announcement only after it has written.
      return !(isInvalidation && watch.othersHaveUnsavedChanges) && state.isCurrent && !state.memory.mayBeOnDisk(key)
    }
    guard !isDone else { return }
    do { try await blocking { try self.removeFromDisk(key, isInvalidation: isInvalidation) } } catch {
      state.withLock { $0.memory.noteFailedRemoval(of: key) }
    }
  }

  // MARK: Blocking

  func removeAll() throws {
    try withDatabase { database in
      try database.removeAll()
      state.withLock { state in
        state.memory = CacheMemory()
        state.announce(false)
      }
      try catchUp(with: database)
    }
  }

  /// Writes the unsaved changes. It also waits for a write that another thread has begun.
  func writeChanges() throws {
    guard database.withLock({ _ in state.withLock { $0.memory.hasChanges } }) else { return }
    try withDatabase { try writeChanges(to: $0) }
  }

  private func writeChanges(to database: CacheDatabase, removing key: CacheKey? = nil) throws {
    var batch = CacheBatch(changes: [])
    do {
      let evicted = try database.transaction {
        // From here on, no other process can change the database.
        try catchUp(with: database)
        batch = state.withLock { state in
          if let key { state.memory.remove(key) }
          return state.memory.takeBatch()
        }
        return try database.write(batch)
      }
      learn { $0.noteWritten(batch, evicting: evicted) }
    } catch {
      state.withLock { $0.memory.noteFailed(batch) }
      throw error
    }
    state.withLock { if !$0.memory.hasChanges { $0.announce(false) } }
    try catchUp(with: database)
  }

  private func load(_ key: CacheKey) throws -> CacheEntry? {
    try withDatabase { database in
      switch state.withLock({ $0.memory.lookUp(key) }) {
      case .found(let entry): return entry
      case .missing: return nil
      case .unknown: break
      }
      guard let entry = try database.entry(for: key) else {
        try noteMissing(key, in: database)
        return nil
      }
      return state.withLock { $0.watch == nil ? nil : $0.memory.noteFound(entry, for: key) }
    }
  }

  private func removeFromDisk(_ key: CacheKey, isInvalidation: Bool) throws {
    try withDatabase { database in
      // What they write before this commit is removed below, and the rest they drop.
      if isInvalidation, database.watch.othersHaveUnsavedChanges { try database.invalidateUnsavedResponses() }
      if try database.contains(key) { return try writeChanges(to: database, removing: key) }
      try noteMissing(key, in: database)
      learn { $0.remove(key) }
    }
  }

  private func noteMissing(_ key: CacheKey, in database: CacheDatabase) throws {
    var limit: Int?
    learn { limit = $0.noteMissing(key) }
    if let keys = try limit.flatMap(database.allKeys) { learn { $0.noteAllKeys(keys) } }
  }

  // MARK: Keeping in step

  /// Changes the memory, unless the store has been locked meanwhile.
  private func learn(_ body: (inout CacheMemory) -> Void) {
    state.withLock { if $0.watch != nil { body(&$0.memory) } }
  }

  /// Makes a change that is written with the next batch, unless the store is locked. Returns the size of that batch.
  @discardableResult private func change(_ body: (inout State) -> Void) -> Int {
    state.withLock { state in
      guard state.watch != nil else { return 0 }
      body(&state)
      if state.memory.hasChanges, !state.isWriteScheduled {
        state.isWriteScheduled = true
        scheduleWrite()
      }
      return state.memory.unsavedSize
    }
  }

  private func scheduleWrite() {
    DeferredWrites.schedule(in: store) { [self] in
      state.withLock { $0.isWriteScheduled = false }
      try? writeChanges()
    }
  }

  /// Brings the memory into agreement with the database. Throws if the store has been locked, or the file is gone.
  private func catchUp(with database: CacheDatabase) throws {
    // The version is read first, so that a commit between the two reads is noticed later.
    guard let version = database.watch.version(waiting: true) else { throw Self.closed }
    if state.withLock({ $0.watch === database.watch && $0.version == version }) { return }
    let revision = try database.revision()
    state.withLock { state in
      guard database.watch.isOpen else { return }
      if let known = state.revision, known.commits != revision.commits {
        state.memory.noteForeignChange(invalidating: known.invalidations != revision.invalidations)
      }
      state.watch = database.watch
      state.version = version
      state.revision = revision
    }
  }

  /// Runs `body` on the database, with which the memory then agrees. Locking the store closes its databases, so after
  /// any failure this one is opened again.
  private func withDatabase<Value>(_ body: (CacheDatabase) throws -> Value) throws -> Value {
    try database.withLock { slot in
      func close() {
        state.withLock { $0.close() }
        slot = nil
      }
      do {
        if let open = slot, (try? catchUp(with: open)) == nil { close() }
        let open = try slot ?? CacheDatabase(in: store) { [weak self] in self?.state.withLock { $0.close() } }
        if slot == nil { try catchUp(with: open) }
        slot = open
        return Result<Value, any Error>.success(try body(open))
      } catch {
        close()
        return .failure(error)
      }
    }.get()
  }
}
