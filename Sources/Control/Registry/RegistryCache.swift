import SallyportCrypto
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// An in-memory copy of the registry's devices, users, disabled names and signing keys, so that traffic never waits for
/// the database. Workers read it when a device connects and when they are told of a change, not for each request.
final class RegistryCache: Sendable {
  private struct Contents {
    var devices: [String: RegisteredDevice] = [:]
    /// The ids of the devices that have vouched for others.
    var vouchers: Set<String> = []
    /// For each disabled user, the case variants of the name whose rows are marked as disabled.
    var disabledUsers: [CaselessName: Set<String>] = [:]
    /// The keys of `disabledUsers`, which workers share without copying.
    var disabledNames: Set<CaselessName> = []
    var users: [String: RegisteredUser] = [:]
    /// The ids of the users with each name. Only an earlier format leaves more than one.
    var userIDs: [CaselessName: [String]] = [:]
    var userIDsByFormerName: [CaselessName: [String]] = [:]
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

    mutating func add(_ user: RegisteredUser) {
      users[user.id] = user
      userIDs[CaselessName(user.name), default: []].append(user.id)
      for name in user.formerNames { userIDsByFormerName[CaselessName(name), default: []].append(user.id) }
    }

    mutating func removeUser(_ id: String) -> RegisteredUser? {
      guard let user = users.removeValue(forKey: id) else { return nil }
      func remove(_ name: String, from index: inout [CaselessName: [String]]) {
        let others = index[CaselessName(name), default: []].filter { $0 != id }
        index[CaselessName(name)] = others.isEmpty ? nil : others
      }
      remove(user.name, from: &userIDs)
      for name in user.formerNames { remove(name, from: &userIDsByFormerName) }
      return user
    }

    mutating func setDisabled(_ isDisabled: Bool, name spelling: String) {
      let name = CaselessName(spelling)
      var variants = disabledUsers[name, default: []]
      if isDisabled { variants.insert(spelling) } else { variants.remove(spelling) }
      disabledUsers[name] = variants.isEmpty ? nil : variants
      if variants.isEmpty { disabledNames.remove(name) } else { disabledNames.insert(name) }
    }
  }

  private let contents = Locked(Contents())

  /// Whether the cache can be trusted. It is false before the first read, and when the database has been down too long.
  var isCurrent: Bool { contents.withLock { $0.isCurrent } }
  var deviceCount: Int { contents.withLock { $0.devices.count } }
  var disabledUsers: Set<CaselessName> {
    contents.withLock { contents in
      contents.disabledNames.union(
        contents.unsaved.compactMap { if case .user(let name, _) = $0 { name } else { nil } })
    }
  }
  var hasUnsavedActions: Bool { contents.withLock { !$0.unsaved.isEmpty } }
  var signingKeys: SigningKeys { contents.withLock { $0.signingKeys } }

  var allIDs: (users: [String], devices: [String]) {
    contents.withLock { (Array($0.users.keys), Array($0.devices.keys)) }
  }

  /// Returns a device with its unsaved restrictions applied.
  func device(_ id: String) -> (device: RegisteredDevice, isUserDisabled: Bool)? {
    contents.withLock { contents in
      guard var device = contents.devices[id] else { return nil }
      for action in RegisteredDevice.Action.allCases where contents.unsaved.contains(.device(id, action)) {
        device.apply(action)
      }
      let user = CaselessName(device.user)
      let isDisabled = contents.disabledNames.contains(user) || contents.unsaved.contains(.user(user, isDisabled: true))
      let isDeleted = device.userID.map { contents.users[$0] == nil } ?? false
      return (device, isDisabled || isDeleted)
    }
  }

  func user(id: String) -> RegisteredUser? {
    contents.withLock { $0.users[id] }
  }

  /// Returns the user with a name in any letter case, unless there are several.
  func user(named name: String) -> RegisteredUser? {
    let name = CaselessName(name)
    return contents.withLock { contents in
      guard let ids = contents.userIDs[name], ids.count == 1 else { return nil }
      return contents.users[ids[0]]
    }
  }

  func users(formerlyNamed name: CaselessName) -> [RegisteredUser] {
    contents.withLock { contents in contents.userIDsByFormerName[name, default: []].compactMap { contents.users[$0] } }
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

  /// Returns the ids of a device and of its user's other devices on the same machine.
  func deviceIDs(onMachineOf id: String) -> [String] {
    let devices = contents.withLock { $0.devices }
    guard let device = devices[id], device.machine != nil else { return [id] }
    return devices.values.filter { $0.machine == device.machine && $0.userID == device.userID }.map(\.id)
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
      // Connections are found by the name that they have, which after a rename is the earlier one.
      var changes = ChangeSet(users: Set(rows.disabledNames.map { CaselessName($0.name) }))
      for device in rows.devices {
        if let voucher = device.voucher { contents.vouchers.insert(voucher) }
        guard var earlier = contents.devices.updateValue(device, forKey: device.id) else { continue }
        // A renewal changes no right, except that a voucher's extends the life of the devices below it.
        if !contents.vouchers.contains(device.id) { earlier.certificateExpiry = device.certificateExpiry }
        if earlier != device { changes.users.formUnion([CaselessName(earlier.user), CaselessName(device.user)]) }
      }
      for user in rows.users {
        if let earlier = contents.removeUser(user.id) { changes.users.insert(CaselessName(earlier.name)) }
        changes.users.formUnion((user.formerNames + [user.name]).map(CaselessName.init))
        if !user.isDeleted { contents.add(user) }
      }
      for (name, isDisabled) in rows.disabledNames { contents.setDisabled(isDisabled, name: name) }
      return changes
    }
  }

  /// Replaces all devices and users. The tables are built and freed outside the lock, which workers may be waiting for.
  private func replaceAll(with rows: ChangedRows) -> ChangeSet {
    var fresh = Contents()
    fresh.devices = Dictionary(rows.devices.lazy.map { ($0.id, $0) }) { first, _ in first }
    fresh.vouchers = Set(rows.devices.lazy.compactMap(\.voucher))
    for user in rows.users { fresh.add(user) }
    for (name, isDisabled) in rows.disabledNames { fresh.setDisabled(isDisabled, name: name) }
    contents.withLock { contents in
      swap(&contents.devices, &fresh.devices)
      swap(&contents.vouchers, &fresh.vouchers)
      swap(&contents.users, &fresh.users)
      swap(&contents.userIDs, &fresh.userIDs)
      swap(&contents.userIDsByFormerName, &fresh.userIDsByFormerName)
      swap(&contents.disabledUsers, &fresh.disabledUsers)
      swap(&contents.disabledNames, &fresh.disabledNames)
    }
    return ChangeSet(concernsEverybody: true)
  }
}
