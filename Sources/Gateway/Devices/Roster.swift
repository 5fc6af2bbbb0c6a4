import SallyportCrypto
import SallyportPolicy
import SallyportRegistry
import SallyportTransport

/// The registry's devices, disabled users and signing keys, in memory, so that traffic never waits for the database.
/// Workers look here when a device connects and when they hear of a change, and not for each request.
final class Roster: Sendable {
  /// An order that shuts somebody out, or lets them back in.
  enum Order: Sendable {
    case devices([String], Device.Action)
    case user(String, isDisabled: Bool)
  }

  /// What workers must hear of.
  struct News: Sendable {
    /// Those whose live connections may have gained or lost a right.
    var users: Set<String> = []
    var hasNewKeys: Bool = false

    var isEmpty: Bool { users.isEmpty && !hasNewKeys }
  }

  private struct Contents {
    var devices: [String: Device] = [:]
    var disabledUsers: Set<String> = []
    var signingKeys: SigningKeys = SigningKeys([])
    // Shut out by orders that the database could not take.
    var unsavedDevices: Set<String> = []
    var unsavedUsers: Set<String> = []
  }

  private let contents: Locked<Contents> = Locked(Contents())

  var deviceCount: Int { contents.withLock { $0.devices.count } }
  var disabledUsers: Set<String> { contents.withLock { $0.disabledUsers.union($0.unsavedUsers) } }
  var signingKeys: SigningKeys { contents.withLock { $0.signingKeys } }

  func device(_ id: String) -> (device: Device, isUserDisabled: Bool)? {
    contents.withLock { contents in
      guard var device = contents.devices[id] else { return nil }
      if contents.unsavedDevices.contains(id) { device.isBlocked = true }
      return (device, contents.disabledUsers.contains(device.user) || contents.unsavedUsers.contains(device.user))
    }
  }

  func deviceIDs(of user: String) -> [String] {
    contents.withLock { $0.devices }.values.filter { $0.user == user }.map(\.id)
  }

  func apply(_ changes: Changes) -> News {
    contents.withLock { contents in
      var news = News(users: Set(changes.users.map(\.name)))
      for device in changes.devices {
        guard var earlier = contents.devices.updateValue(device, forKey: device.id) else { continue }
        // A renewal changes no right.
        earlier.certificateExpiry = device.certificateExpiry
        if earlier != device { news.users.insert(device.user) }
      }
      for (name, isDisabled) in changes.users {
        if isDisabled { contents.disabledUsers.insert(name) } else { contents.disabledUsers.remove(name) }
      }
      news.hasNewKeys = changes.signingKeys.map(\.key.id) != contents.signingKeys.all.map(\.key.id)
      contents.signingKeys = SigningKeys(changes.signingKeys)
      return news
    }
  }

  /// For a gateway without a registry, whose key lasts as long as its process.
  func signAlone(with key: SigningKey) {
    contents.withLock { $0.signingKeys = SigningKeys([DatedSigningKey(key, signsFrom: 0)]) }
  }

  /// An order to shut out that could not be saved holds all the same, until one about the same subject is saved.
  func note(_ order: Order, isSaved: Bool) -> News {
    contents.withLock { contents in
      switch order {
      case .devices(let ids, let action):
        let known = ids.filter {
          contents.devices[$0] != nil && (isSaved ? contents.unsavedDevices.contains($0) : action != .unblock)
        }
        if isSaved { contents.unsavedDevices.subtract(known) } else { contents.unsavedDevices.formUnion(known) }
        return News(users: Set(known.compactMap { contents.devices[$0]?.user }))
      case .user(let name, let isDisabled):
        if isSaved { contents.unsavedUsers.remove(name) } else if isDisabled { contents.unsavedUsers.insert(name) }
        return News(users: [name])
      }
    }
  }
}
