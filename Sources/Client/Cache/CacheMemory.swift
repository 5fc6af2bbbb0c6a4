/// The part of the HTTP cache that is in memory: copies of recent entries, which URLs are on the disk, and the changes
/// that have yet to be written. It does no I/O; `CacheStorage` keeps it in step with the database.
struct CacheMemory {
  enum Lookup {
    case found(CacheEntry)
    case missing
    /// Only the database can tell.
    case unknown
  }

  private static let copyLimit = 8 << 20
  /// The most entries whose use is remembered until the next write, and whose failed removal is.
  private static let noteLimit = 4096
  /// How many keys may be read from the database for each lookup there that found nothing. So a process reads them
  /// all only once that is cheaper than to go on asking.
  private static let keysPerMiss = 64

  private var copies = RecentValues<CacheKey, CacheEntry>(limit: copyLimit)
  /// The fingerprints of all entries on the disk, once they have been read.
  private var stored: Set<Int>?
  /// Until then, the fingerprints that are known not to be there.
  private var absent: Set<Int> = []
  private var missCount = 0

  private var unsaved: [CacheKey: CacheChange] = [:]
  private(set) var unsavedSize = 0
  private var capacity: Int?
  /// The number of each entry's last use since the last write.
  private var uses: [CacheKey: Int] = [:]
  private var useCount = 0
  /// The fingerprints of outdated entries that could not be removed from the disk. They outlast a lock.
  private var outdated: Set<Int> = []

  var hasChanges: Bool { !unsaved.isEmpty }

  // MARK: Reading

  /// Looks an entry up, and notes its use for the next write.
  mutating func lookUp(_ key: CacheKey) -> Lookup {
    guard let entry = entry(for: key) else {
      return unsaved[key] == nil && !outdated.contains(key.fingerprint) && mayBeOnDisk(key) ? .unknown : .missing
    }
    if uses.count < Self.noteLimit || uses[key] != nil { noteUse(of: key) }
    return .found(entry)
  }

  func mayBeOnDisk(_ key: CacheKey) -> Bool {
    stored?.contains(key.fingerprint) ?? !absent.contains(key.fingerprint)
  }

  /// Keeps a copy of an entry from the database, unless it has been changed since. Returns the current entry.
  mutating func noteFound(_ entry: CacheEntry, for key: CacheKey) -> CacheEntry? {
    if unsaved[key] == nil, !outdated.contains(key.fingerprint) { keepCopy(of: entry, for: key) }
    guard case .found(let current) = lookUp(key) else { return nil }
    return current
  }

  /// Notes that the database lacks an entry. Returns how many keys to read from it for `noteAllKeys`, if that is due.
  mutating func noteMissing(_ key: CacheKey) -> Int? {
    noteRemoved(key)
    missCount += 1
    return stored == nil && missCount.nonzeroBitCount == 1 ? missCount * Self.keysPerMiss : nil
  }

  mutating func noteAllKeys(_ keys: [CacheKey]) {
    stored = Set(keys.map(\.fingerprint))
    absent = []
  }

  // MARK: Changing

  mutating func save(_ entry: CacheEntry, for key: CacheKey, capacity: Int) {
    self.capacity = min(self.capacity ?? .max, capacity)
    record(.save(entry), for: key)
  }

  /// Replaces a response's head, unless the entry has been replaced or removed since `earlier` was read.
  mutating func refresh(_ earlier: StoredResponse, with head: StoredResponse, for key: CacheKey) {
    guard let current = entry(for: key), current.head.hasSameValidators(as: earlier) else { return }
    let fresh = CacheEntry(head: head, body: current.body)
    if case .save = unsaved[key] { record(.save(fresh), for: key) } else { record(.refresh(fresh), for: key) }
  }

  /// Removes an entry now, and from the disk with the next write.
  mutating func remove(_ key: CacheKey) {
    if mayBeOnDisk(key) { record(.remove, for: key) } else { forget(key) }
  }

  /// Hands over the changes to be written. From now on its entries count as being on the disk.
  mutating func takeBatch() -> CacheBatch {
    let ordered = uses.sorted { $0.value < $1.value }.map { (key: $0.key, change: unsaved[$0.key]) }
    for case (let key, .save) in unsaved {
      stored?.insert(key.fingerprint)
      absent.remove(key.fingerprint)
    }
    defer { clearUnsaved() }
    return CacheBatch(changes: ordered, capacity: capacity)
  }

  mutating func noteWritten(_ batch: CacheBatch, evicting evicted: [CacheKey]) {
    for case (let key, .remove) in batch.changes { noteRemoved(key) }
    for key in evicted { noteRemoved(key) }
  }

  /// Notes that changes have not reached the disk, so that the entries which they replace are not used again.
  mutating func noteFailed(_ batch: CacheBatch) {
    for (key, change) in batch.changes where outdated.count < Self.noteLimit {
      switch change {
      case .save, .remove: outdated.insert(key.fingerprint)
      case .refresh, nil: break
      }
    }
  }

  /// Notes that an entry which could not be removed from the disk is not to be used again.
  mutating func noteFailedRemoval(of key: CacheKey) {
    forget(key)
    noteFailed(CacheBatch(changes: [(key, .remove)]))
  }

  // MARK: Dropping

  /// Drops all that was learned from the database, after another process has changed it.
  /// - Parameter invalidating: Whether that process may have invalidated a response that is not saved yet.
  mutating func noteForeignChange(invalidating: Bool) {
    copies.removeAll()
    stored = nil
    absent = []
    missCount = 0
    for (key, change) in unsaved {
      if case .refresh = change { forget(key) }
      if case .save = change, invalidating { record(.remove, for: key) }
    }
  }

  /// Drops every URL, head and body, as when the store is locked.
  mutating func close() {
    noteFailed(takeBatch())
    let outdated = outdated
    self = CacheMemory()
    self.outdated = outdated
  }

  private mutating func entry(for key: CacheKey) -> CacheEntry? {
    if let change = unsaved[key] { change.entry } else { copies.value(for: key) }
  }

  private mutating func record(_ change: CacheChange, for key: CacheKey) {
    unsavedSize -= unsaved.updateValue(change, forKey: key).map { size(of: $0, for: key) } ?? 0
    unsavedSize += size(of: change, for: key)
    outdated.remove(key.fingerprint)
    noteUse(of: key)
    // A large response that may never be read again would push all the others out.
    if let entry = change.entry, entry.size <= Self.copyLimit / 8 {
      keepCopy(of: entry, for: key)
    } else {
      copies.remove(key)
    }
  }

  private mutating func forget(_ key: CacheKey) {
    unsavedSize -= unsaved.removeValue(forKey: key).map { size(of: $0, for: key) } ?? 0
    copies.remove(key)
    uses[key] = nil
  }

  /// Returns the bytes that a change is going to write.
  private func size(of change: CacheChange, for key: CacheKey) -> Int {
    let head = CacheEntry.overhead + key.url.utf8.count
    guard case .save(let entry) = change else { return head }
    return key.url.utf8.count + entry.size
  }

  private mutating func noteRemoved(_ key: CacheKey) {
    copies.remove(key)
    outdated.remove(key.fingerprint)
    if stored == nil { absent.insert(key.fingerprint) } else { stored?.remove(key.fingerprint) }
    if absent.count > Self.noteLimit { absent = [] }
  }

  private mutating func noteUse(of key: CacheKey) {
    useCount += 1
    uses[key] = useCount
  }

  private mutating func keepCopy(of entry: CacheEntry, for key: CacheKey) {
    copies.set(entry, size: entry.size + key.url.utf8.count, for: key)
  }

  private mutating func clearUnsaved() {
    unsaved = [:]
    unsavedSize = 0
    uses = [:]
    capacity = nil
  }
}
