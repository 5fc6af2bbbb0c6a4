import SallyportCrypto
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// The registry's devices, disabled users and signing keys, in memory, so that traffic never waits for the database.
/// Workers look here when a device connects and when they hear of a change, and not for each request.
final class RegistryCache: Sendable {
  private struct Contents {
    var devices: [String: RegisteredDevice] = [:]
    /// For each disabled user, the spellings whose rows say so.
    var disabledUsers: [CaselessName: Set<String>] = [:]
    var signingKeys = SigningKeys([])
    /// Orders to shut out are in force from when they are given, however busy or broken the database is.
    var unsaved: Set<AdminAction> = []
    var readAt: Instant = .now
    var isCurrent = true

    func user(under order: AdminAction) -> CaselessName? {
      switch order {
      case .device(let id, _): devices[id].map { CaselessName($0.user) }
      case .user(let name, _): name
      }
    }
  }

  private let contents = Locked(Contents())

  /// False before a registry has been read, and when it has been away for too long.
  var isCurrent: Bool { contents.withLock { $0.isCurrent } }
  var deviceCount: Int { contents.withLock { $0.devices.count } }
  var disabledUsers: Set<CaselessName> {
    contents.withLock { contents in
      Set(contents.disabledUsers.keys).union(
        contents.unsaved.compactMap { if case .user(let name, _) = $0 { name } else { nil } })
    }
  }
  var hasUnsavedOrders: Bool { contents.withLock { !$0.unsaved.isEmpty } }
  var signingKeys: SigningKeys { contents.withLock { $0.signingKeys } }

  func device(_ id: String) -> (device: RegisteredDevice, isUserDisabled: Bool)? {
    contents.withLock { contents in
      guard var device = contents.devices[id] else { return nil }
      for action in RegisteredDevice.Action.allCases where contents.unsaved.contains(.device(id, action)) {
        device.apply(action)
      }
      let user = CaselessName(device.user)
      return (device, contents.disabledUsers[user] != nil || contents.unsaved.contains(.user(user, isDisabled: true)))
    }
  }

  /// Of the user in any letter case.
  func deviceIDs(of user: String) -> [String] {
    let name = CaselessName(user)
    return contents.withLock { $0.devices }.values.filter { name.matches($0.user) }.map(\.id)
  }

  /// Only the registryWriter's thread calls this.
  func apply(_ changes: ChangedRows?, readAt time: Instant) -> ChangeSet {
    var news = changes.map { $0.isWhole ? replaceAll(with: $0) : update(with: $0) } ?? ChangeSet()
    contents.withLock { contents in
      if let keys = changes?.signingKeys {
        news.hasNewKeys = keys.map(\.key.id) != contents.signingKeys.all.map(\.key.id)
        contents.signingKeys = SigningKeys(keys.map { ($0.key, $0.signsFrom) })
      }
      news.concernsEverybody = news.concernsEverybody || !contents.isCurrent
      contents.readAt = time
      contents.isCurrent = true
    }
    return news
  }

  /// From then on nobody is admitted, since anybody may have been shut out meanwhile.
  func lapse(ifReadBefore time: Instant) -> ChangeSet {
    contents.withLock { contents in
      guard contents.isCurrent, contents.readAt < time else { return ChangeSet() }
      contents.isCurrent = false
      return ChangeSet(concernsEverybody: true)
    }
  }

  /// For a gateway without a registry, whose key lasts as long as its process.
  func signAlone(with key: SigningKey) {
    contents.withLock { $0.signingKeys = SigningKeys([(key, 0)]) }
  }

  /// Puts those in force that shut out somebody who exists, and says which they are.
  func hold(_ orders: [AdminAction]) -> (held: [AdminAction], news: ChangeSet) {
    contents.withLock { contents in
      let held = orders.filter { $0.lifted == nil && contents.user(under: $0) != nil }
      contents.unsaved.formUnion(held)
      return (held, ChangeSet(users: Set(held.compactMap(contents.user))))
    }
  }

  /// For orders whose rows are up to date here.
  func release(_ orders: Set<AdminAction>) -> ChangeSet {
    contents.withLock { contents in
      ChangeSet(
        users: Set(orders.filter { contents.unsaved.remove($0) != nil }.compactMap { contents.user(under: $0) }))
    }
  }

  private func update(with changes: ChangedRows) -> ChangeSet {
    contents.withLock { contents in
      var news = ChangeSet(users: Set(changes.users.map { CaselessName($0.name) }))
      for device in changes.devices {
        guard var earlier = contents.devices.updateValue(device, forKey: device.id) else { continue }
        // A renewal changes no right.
        earlier.certificateExpiry = device.certificateExpiry
        if earlier != device { news.users.insert(CaselessName(device.user)) }
      }
      for (name, isDisabled) in changes.users {
        var spellings = contents.disabledUsers[CaselessName(name), default: []]
        if isDisabled { spellings.insert(name) } else { spellings.remove(name) }
        contents.disabledUsers[CaselessName(name)] = spellings.isEmpty ? nil : spellings
      }
      return news
    }
  }

  /// The tables are built and freed outside the lock, which workers may be waiting for.
  private func replaceAll(with changes: ChangedRows) -> ChangeSet {
    var devices = Dictionary(changes.devices.lazy.map { ($0.id, $0) }) { first, _ in first }
    var disabledUsers = Dictionary(grouping: changes.users.filter(\.isDisabled).map(\.name), by: CaselessName.init)
      .mapValues(Set.init)
    contents.withLock { contents in
      swap(&contents.devices, &devices)
      swap(&contents.disabledUsers, &disabledUsers)
    }
    return ChangeSet(concernsEverybody: true)
  }
}
