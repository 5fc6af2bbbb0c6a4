import SallyportCrypto
import SallyportSecureStore
import SallyportTransport
import SallyportWire

/// A channel's token and how far the app has got in it, kept in the store. Its calls block.
final class Bookmark: Sendable {
  struct Entry: Codable, Equatable {
    /// A store that is activated anew is another device, which doesn't own the channel.
    let device: String
    let token: String
    let host: String
    var handledID = 0
  }

  struct Status {
    var state: PushChannel.State = .none
    /// Ahead of the store's, while that is locked or full.
    var entry: Entry?
    var isSaved = true
  }

  let name: String
  let status = Locked(Status())
  private let shelf: Shelf<Entry>
  private let key: String

  init(name: String, in store: SecureStore) {
    self.name = name
    shelf = Shelf("channels", in: store)
    key = Digest(of: name.utf8Span.span).hex
  }

  func load(for device: String) throws -> Entry? {
    try save()
    let entry = try shelf.value(for: key).flatMap { $0.device == device ? $0 : nil }
    status.withLock { $0.entry = entry }
    return entry
  }

  func start(with entry: Entry) throws {
    try shelf.update(key) { $0 = entry }
    status.withLock {
      $0.entry = entry
      $0.isSaved = true
    }
  }

  /// This doesn't block. A loop may outlast its channel, and its ids mean nothing in the next one of that name.
  func advance(to id: Int, in token: String) {
    status.withLock {
      guard $0.entry?.token == token else { return }
      $0.entry?.handledID = id
      $0.isSaved = false
    }
  }

  func save() throws {
    guard let entry = status.withLock({ $0.isSaved ? nil : $0.entry }) else { return }
    try shelf.update(key) { if $0?.token == entry.token { $0 = entry } }
    status.withLock { $0.isSaved = $0.entry == entry }
  }

  func forget(_ token: String) throws {
    status.withLock {
      if $0.entry?.token == token {
        $0.entry = nil
        $0.isSaved = true
      }
    }
    try shelf.update(key) { if $0?.token == token { $0 = nil } }
  }
}
