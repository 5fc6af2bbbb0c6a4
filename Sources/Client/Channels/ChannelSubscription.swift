import FoundationEssentials
import SallyportCrypto
import SallyportDeviceCore
import SallyportSecureStore
package import SallyportTransport
import SallyportWire

/// Runs a `ChannelReader` on the client's loop, and turns its events and errors into those of a `PushChannel`.
@NetworkActor final class ChannelSubscription {
  private nonisolated let position: DeliveryTracker
  private let access: DeviceAccess
  private let storedReader = LoopBound<ChannelReader>()

  nonisolated init(at cursor: ChannelCursor, through access: DeviceAccess) {
    position = DeliveryTracker(in: cursor, unhandled: Locked<DeliveryTracker.Delivery?>(nil))
    self.access = access
  }

  private var reader: ChannelReader { storedReader.value { ChannelReader(at: position, on: access.runtime) } }

  func next() async -> PushChannel.Event? {
    do {
      switch try await reader.next() {
      case .opened(let token, let host): return .opened(token: token, host: host)
      case .message(let payload): return .message(payload)
      case .pingFailed(let reason): return .pingFailed(reason: reason)
      case .closed(let token): return .closed(token: token)
      case nil: return nil
      }
    } catch {
      let error = ClientError(wrapping: error)
      let code = error.gatewayStatus ?? (error.code == .gatewayUnreachable ? 0 : 400)
      return .error(code: code, description: error.description)
    }
  }

  /// Ends the app's loop. The store is written before this returns, since the process may be about to exit.
  nonisolated func leave() {
    position.commit()
    Task { @NetworkActor in reader.leave() }
  }

  func acknowledge() async throws {
    try await mapDeviceError { try await reader.acknowledge() }
  }

  func close() async throws {
    try await mapDeviceError { try await reader.close() }
  }
}

/// A named channel's record in the secure store.
struct ChannelFile: ChannelStorage {
  private let records: KeyValueStore<StoredChannel>
  private let key: String

  init(name: String, in store: SecureStore) {
    records = KeyValueStore("channels", in: store)
    key = Digest(of: name.utf8Span.span).hex
  }

  func read() throws -> StoredChannel? { try records.value(for: key) }
  func update(_ change: (inout StoredChannel?) -> Void) throws { try records.update(key, change) }
}

extension Locked: SharedValue {}
