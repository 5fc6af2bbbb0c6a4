public import FoundationEssentials
import SallyportDeviceCore
import SallyportTransport

/// A channel on which an application server pushes messages to this device. Iterating opens it, or resumes the one of
/// that name which the app had before it was restarted.
///
/// A message counts as handled when the loop asks for the next event, or is left. Only then is it noted in the store and
/// acknowledged, so the app sees each message once, unless it dies while handling one.
public final class PushChannel: Sendable, AsyncSequence {
  /// The state of a channel, as this handle knows it.
  public enum State: Sendable {
    /// It has not been iterated yet.
    case none
    /// It has a token.
    case open
    /// Either end, or a wipe, has closed it.
    case closed
    /// The last loop ended with an error.
    case error
  }

  /// What iterating a channel gives.
  public enum Event: Sendable, Equatable {
    /// The channel is open. The app passes the token and the host to its server. This event comes first each time the
    /// channel is iterated.
    case opened(token: String, host: String)
    /// A message from the app's server.
    case message(Data)
    /// Either end, or a wipe, has closed the channel. The sequence ends, and iterating again opens a channel with a new
    /// token.
    case closed(token: String)
    /// The channel can't be read. The code is 0 if no gateway could be reached, 200 to 499 if the fault is the
    /// device's, and 500 to 599 if it is the gateway's. The sequence ends.
    case error(code: Int, description: String)
    /// The gateway could not reach the app's server. The reason is from 600 to 605. After 605 the server must be given
    /// the token again.
    case pingFailed(reason: Int)
  }

  /// The iterator over a channel's events.
  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate let lease: Lease

    /// Returns the next event. It also returns nil when the task is cancelled, which leaves the channel open.
    public mutating func next() async -> Event? {
      await lease.subscription.next()
    }
  }

  /// An object that lives as long as an iterator, so that its release shows that the app has left the loop.
  fileprivate final class Lease: Sendable {
    let subscription: ChannelSubscription

    init(_ subscription: ChannelSubscription) {
      self.subscription = subscription
    }

    deinit {
      subscription.leave()
    }
  }

  private let device: Device
  private let cursor: ChannelCursor
  private let lastSubscription: Locked<ChannelSubscription?> = Locked(nil)

  /// Makes a handle for a channel, without opening it.
  /// - Parameters:
  ///   - device: The device that owns the channel.
  ///   - name: Tells the app's channels apart. Only one loop at a time should read each.
  public init(device: Device, name: String = "default") {
    self.device = device
    cursor = ChannelCursor(
      name: name, status: Locked(ChannelCursor.Status()), storage: ChannelFile(name: name, in: device.store))
  }

  /// The channel's state. Losing the connection leaves it `open`.
  public var state: State {
    switch cursor.status.state {
    case .none: .none
    case .open: .open
    case .closed: .closed
    case .failed: .error
    }
  }

  /// The token that the app's server needs for pushing, or nil unless the channel is open.
  public var token: String? {
    let status = cursor.status
    return status.state == .open ? status.channel?.token : nil
  }

  /// Returns an iterator, whose first event opens or resumes the channel.
  public func makeAsyncIterator() -> AsyncIterator {
    let subscription = ChannelSubscription(at: cursor, through: device.access)
    lastSubscription.withLock { $0 = subscription }
    return AsyncIterator(lease: Lease(subscription))
  }

  /// Counts the last message as handled, and waits until the gateway has freed it. This is for an app that is about to
  /// exit.
  /// - Throws: `ClientError`, such as `gatewayUnreachable`, or `SecureStoreError` if the position can't be saved.
  public func acknowledge() async throws {
    try await subscription.acknowledge()
  }

  /// Closes the channel for good: its token stops working, and messages that wait are dropped.
  /// - Throws: `ClientError`: `gatewayUnreachable`, or the code of a state other than `authorized`.
  public func close() async throws {
    try await subscription.close()
  }

  private var subscription: ChannelSubscription {
    lastSubscription.withLock { $0 } ?? ChannelSubscription(at: cursor, through: device.access)
  }
}
