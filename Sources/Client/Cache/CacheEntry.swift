import FoundationEssentials

/// The URL under which a response is cached. It is hashed once, since one request looks it up in several tables.
struct CacheKey: Hashable, Sendable {
  let url: String
  /// A hash that is seeded anew in each process. It stands for the URL where that would take too much memory.
  let fingerprint: Int

  init(url: String) {
    self.url = url
    fingerprint = url.hashValue
  }

  init(_ target: HTTPURL) {
    self.init(url: target.description)
  }

  func hash(into hasher: inout Hasher) {
    hasher.combine(fingerprint)
  }
}

/// A cached response. Its body is as the server sent it, so it may be compressed.
struct CacheEntry: Sendable {
  /// The space that an entry is assumed to need in addition to its bytes.
  static let overhead = 1024

  let head: StoredResponse
  let body: Data
  /// About how much memory the entry takes, without its URL.
  let size: Int

  init(head: StoredResponse, body: Data) {
    self.head = head
    self.body = body
    size = Self.overhead + head.size + body.count
  }
}

/// A change to one entry that has yet to be written.
enum CacheChange {
  case save(CacheEntry)
  /// A new head for the body that is on the disk.
  case refresh(CacheEntry)
  case remove

  var entry: CacheEntry? {
    switch self {
    case .save(let entry), .refresh(let entry): entry
    case .remove: nil
    }
  }
}

/// The changes that one transaction writes.
struct CacheBatch {
  /// The entries in the order of their last use, with nil for one that has only been read.
  var changes: [(key: CacheKey, change: CacheChange?)]
  /// The least capacity of the sessions that have saved a response, or nil if none has.
  var capacity: Int?
}
