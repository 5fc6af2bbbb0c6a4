public import FoundationEssentials
import SallyportTransport

/// A way for an application server to reach this device. Iterating opens it, or takes up the one of that name which the
/// app had before it was restarted.
///
/// A message counts as handled when the loop asks for the next event, or is left. Only then is it noted in the store and
/// acknowledged, so the app sees each message once, unless it dies while handling one.
public final class PushChannel: Sendable, AsyncSequence {
  public enum State: Sendable {
    case none, open, closed, error
  }

  public enum Event: Sendable, Equatable {
    /// The app passes both to its server. It comes first each time the channel is iterated.
    case opened(token: String, host: String)
    case message(Data)
    /// By either end, or by a wipe. The sequence ends, and iterating again opens a channel with a new token.
    case closed(token: String)
    /// 0 if no gateway could be reached, 200 to 499 if the fault is the device's, and 500 to 599 if it is the gateway's.
    /// The sequence ends.
    case error(code: Int, description: String)
    /// From 600 to 605. After 605 the server must be given the token again.
    case pingFailed(reason: Int)
  }

  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate let lease: Lease

    /// Nil also when the task is cancelled, which leaves the channel open.
    public mutating func next() async -> Event? {
      await lease.reader.next()
    }
  }

  /// Notices that a loop has been left.
  fileprivate final class Lease: Sendable {
    let reader: ChannelReader

    init(_ reader: ChannelReader) {
      self.reader = reader
    }

    deinit {
      reader.leave()
    }
  }

  private let device: Device
  private let bookmark: Bookmark
  private let reader: Locked<ChannelReader?> = Locked(nil)

  /// - Parameters:
  ///   - device: Whose it is.
  ///   - name: Tells the app's channels apart. Only one loop at a time should read each.
  public init(device: Device, name: String = "default") {
    self.device = device
    bookmark = Bookmark(name: name, in: device.store)
  }

  /// A connection that is lost leaves it `open`.
  public var state: State { bookmark.status.withLock { $0.state } }
  public var token: String? { bookmark.status.withLock { $0.state == .open ? $0.entry?.token : nil } }

  public func makeAsyncIterator() -> AsyncIterator {
    let fresh = ChannelReader(bookmark, on: device.runtime)
    reader.withLock { $0 = fresh }
    return AsyncIterator(lease: Lease(fresh))
  }

  /// Counts the last message as handled, and waits until the gateway has freed it. For an app that is about to exit.
  public func acknowledge() async throws {
    try await (reader.withLock { $0 } ?? ChannelReader(bookmark, on: device.runtime)).acknowledge()
  }

  /// For good: its token stops working, and messages that wait are dropped.
  public func close() async throws {
    try await (reader.withLock { $0 } ?? ChannelReader(bookmark, on: device.runtime)).close()
  }
}
