import SallyportCrypto
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// An in-memory copy of the registry's devices, disabled users and signing keys, so that traffic never waits for the
/// database. Workers read it when a device connects and when they are told of a change, and not for each request.
final class RegistryCache: Sendable {
  private struct Contents {
    var devices: [String: RegisteredDevice] = [:]
    /// For each disabled user, the case variants of the name whose rows are marked as disabled.
    var disabledUsers: [CaselessName: Set<String>] = [:]
    var signingKeys = SigningKeys([])
    /// The restrictions that are not yet in the database. They take effect at once, however busy or broken it is.
    var unsaved: Set<AdminAction> = []
    /// When the last successful read of the database began.
    var readAt: Instant = .now
    var isCurrent = true

    /// Returns the user whom an action concerns, or nil if it names an unknown device.
    func user(concernedBy action: AdminAction) -> CaselessName? {
      switch action {
      case .device(let id, _): devices[id].map { CaselessName($0.user) }
      case .user(let name, _): name
      }
    }
  }

  private let contents = Locked(Contents())

  /// Whether the cache can be trusted. It is false before the first read, and when the database has been down too long.
  var isCurrent: Bool { contents.withLock { $0.isCurrent } }
  var deviceCount: Int { contents.withLock { $0.devices.count } }
  var disabledUsers: Set<CaselessName> {
    contents.withLock { contents in
      Set(contents.disabledUsers.keys).union(
        contents.unsaved.compactMap { if case .user(let name, _) = $0 { name } else { nil } })
    }
  }
  var hasUnsavedActions: Bool { contents.withLock { !$0.unsaved.isEmpty } }
  var signingKeys: SigningKeys { contents.withLock { $0.signingKeys } }

  /// Returns a device with its unsaved restrictions applied.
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

  /// Returns whom a device's work counts against: its user, or the device itself if it is unknown.
  func requester(forDevice id: String) -> Requester {
    contents.withLock { $0.devices[id]?.user }.map { .user(CaselessName($0)) } ?? .device(id)
  }

  /// Returns the ids of a user's devices, ignoring the letter case of the name.
  func deviceIDs(of user: String) -> [String] {
    let name = CaselessName(user)
    return contents.withLock { $0.devices }.values.filter { name.matches($0.user) }.map(\.id)
  }

  /// Takes in the result of a successful read, which is nil if no row has changed. Only the writer's thread calls this.
  func apply(_ rows: ChangedRows?, readAt time: Instant) -> ChangeSet {
    var changes = rows.map { $0.isSnapshot ? replaceAll(with: $0) : update(with: $0) } ?? ChangeSet()
    contents.withLock { contents in
      if let keys = rows?.signingKeys {
        changes.hasNewKeys = keys.map(\.key.id) != contents.signingKeys.all.map(\.key.id)
        contents.signingKeys = SigningKeys(keys.map { ($0.key, $0.signsFrom) })
      }
      changes.concernsEverybody = changes.concernsEverybody || !contents.isCurrent
      contents.readAt = time
      contents.isCurrent = true
    }
    return changes
  }

  /// Marks the cache as stale if it was last read before `time`. Nobody is admitted from then on, since anybody may
  /// have lost their access meanwhile.
  func markStale(ifReadBefore time: Instant) -> ChangeSet {
    contents.withLock { contents in
      guard contents.isCurrent, contents.readAt < time else { return ChangeSet() }
      contents.isCurrent = false
      return ChangeSet(concernsEverybody: true)
    }
  }

  /// Sets the only signing key of a gateway without a registry. The key lasts as long as the process.
  func setStandaloneKey(_ key: SigningKey) {
    contents.withLock { $0.signingKeys = SigningKeys([(key, 0)]) }
  }

  /// Enforces restrictions before they are saved, and returns those that it enforced. It skips actions that restore
  /// access, and actions on unknown devices.
  func enforceUnsaved(_ actions: [AdminAction]) -> (enforced: [AdminAction], changes: ChangeSet) {
    contents.withLock { contents in
      let enforced = actions.filter { $0.undoneRestriction == nil && contents.user(concernedBy: $0) != nil }
      contents.unsaved.formUnion(enforced)
      return (enforced, ChangeSet(users: Set(enforced.compactMap(contents.user))))
    }
  }

  /// Stops tracking actions as unsaved, once their rows have been read into the cache.
  func clearUnsaved(_ actions: Set<AdminAction>) -> ChangeSet {
    contents.withLock { contents in
      ChangeSet(
        users: Set(actions.filter { contents.unsaved.remove($0) != nil }.compactMap { contents.user(concernedBy: $0) }))
    }
  }

  private func update(with rows: ChangedRows) -> ChangeSet {
    contents.withLock { contents in
      var changes = ChangeSet(users: Set(rows.users.map { CaselessName($0.name) }))
      for device in rows.devices {
        guard var earlier = contents.devices.updateValue(device, forKey: device.id) else { continue }
        // A renewal changes no right.
        earlier.certificateExpiry = device.certificateExpiry
        if earlier != device { changes.users.insert(CaselessName(device.user)) }
      }
      for (name, isDisabled) in rows.users {
        var variants = contents.disabledUsers[CaselessName(name), default: []]
        if isDisabled { variants.insert(name) } else { variants.remove(name) }
        contents.disabledUsers[CaselessName(name)] = variants.isEmpty ? nil : variants
      }
      return changes
    }
  }

  /// Replaces all devices and users. The tables are built and freed outside the lock, which workers may be waiting for.
  private func replaceAll(with rows: ChangedRows) -> ChangeSet {
    var devices = Dictionary(rows.devices.lazy.map { ($0.id, $0) }) { first, _ in first }
    var disabledUsers = Dictionary(grouping: rows.users.filter(\.isDisabled).map(\.name), by: CaselessName.init)
      .mapValues(Set.init)
    contents.withLock { contents in
      swap(&contents.devices, &devices)
      swap(&contents.disabledUsers, &disabledUsers)
    }
    return ChangeSet(concernsEverybody: true)
  }
}
