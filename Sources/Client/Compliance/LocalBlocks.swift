import SallyportDeviceCore
import SallyportSecureStore

/// A reason for which an app keeps its user out of its own screens, such as a network that it doesn't trust.
public struct LocalBlock: Codable, Equatable, Identifiable, Sendable {
  /// The app's own name for the block, by which it lifts it again. It has 1 to 128 bytes.
  public let id: String
  /// The heading of the screen that the app shows. It has 1 to 256 bytes.
  public let title: String
  /// What the user can do about the block. It has up to 4,096 bytes.
  public let message: String

  /// Describes a block. `LocalBlocks.add` puts it into effect.
  public init(id: String, title: String, message: String = "") {
    self.id = id
    self.title = title
    self.message = message
  }

  fileprivate var isWithinLimits: Bool {
    (1...128).contains(id.utf8.count) && (1...256).contains(title.utf8.count) && message.utf8.count <= 4096
  }
}

/// The blocks that an app has put on itself. They are kept in the device's store, so they outlast a restart, and all of
/// the device's processes have the same ones.
///
/// A local block is for the app to show. The device's state, its store and its tasks are not affected, and the gateway
/// is not told.
public struct LocalBlocks: Sendable {
  private static let key = "all"
  private static let limit = 64
  /// How often `updates` looks for what another process has changed.
  private static let pollInterval: Duration = .seconds(2)

  private let records: KeyValueStore<[LocalBlock]>
  private let changes: EventBroadcaster<Void>
  private let clock: any ClientClock

  fileprivate init(of device: Device) {
    records = KeyValueStore("blocks", in: device.store)
    changes = device.access.observer.compliance.localBlocks
    clock = device.access.clock
  }

  /// Returns the blocks that are in effect, oldest first. The app is blocked while there is any.
  /// - Throws: `SecureStoreError` of the kind `locked` before the device has been unlocked, or if the store can't be read.
  public func all() throws -> [LocalBlock] {
    try records.value(for: Self.key) ?? []
  }

  /// Puts a block into effect, in place of one with the same `id`.
  /// - Throws: `ClientError`: `badRequest` if a text is empty or too long, or `tooLarge` if 64 other blocks are in effect.
  ///   `SecureStoreError` if the store is locked or can't be written.
  public func add(_ block: LocalBlock) throws {
    guard block.isWithinLimits else {
      throw ClientError(
        .badRequest, "a block needs an id of 1 to 128 bytes, a title of 1 to 256, and a message of at most 4096")
    }
    var isFull = false
    try change { blocks in
      if let index = blocks.firstIndex(where: { $0.id == block.id }) {
        blocks[index] = block
        return
      }
      isFull = blocks.count >= Self.limit
      if !isFull { blocks.append(block) }
    }
    if isFull { throw ClientError(.tooLarge, "an app may have at most \(Self.limit) blocks") }
  }

  /// Lifts the block with this id, and leaves the others.
  /// - Returns: Whether there was such a block.
  /// - Throws: `SecureStoreError` if the store is locked or can't be written.
  @discardableResult public func remove(id: String) throws -> Bool {
    var wasFound = false
    try change { blocks in
      wasFound = blocks.contains { $0.id == id }
      blocks.removeAll { $0.id == id }
    }
    return wasFound
  }

  /// A new stream of `all()`, which starts once the store is open and has the whole list again after each change. A
  /// change by another process arrives within 2 seconds.
  public var updates: AsyncStream<[LocalBlock]> {
    let (stream, listener) = AsyncStream<[LocalBlock]>.makeStream(bufferingPolicy: .bufferingNewest(1))
    let possibleChanges = changes.stream { [()] }
    let reader = Task { @NetworkActor in
      let timer = clock.makeTimer()
      var last: [LocalBlock]?
      for await _ in possibleChanges {
        timer.start(after: Self.pollInterval) { changes.send(()) }
        guard let blocks = try? await blocking({ try all() }), blocks != last else { continue }
        last = blocks
        listener.yield(blocks)
      }
      timer.cancel()
      listener.finish()
    }
    listener.onTermination = { _ in reader.cancel() }
    return stream
  }

  private func change(_ body: (inout [LocalBlock]) -> Void) throws {
    try records.update(Self.key) { stored in
      var blocks = stored ?? []
      body(&blocks)
      stored = blocks.isEmpty ? nil : blocks
    }
    changes.send(())
  }
}

extension Device {
  /// The blocks that the app has put on itself, and the calls that add and lift them.
  public var localBlocks: LocalBlocks { LocalBlocks(of: self) }
}
