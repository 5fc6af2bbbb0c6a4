import SallyportPolicy
import SallyportRegistry
import Testing

@Suite struct RestoreTests {
  let fixture: RestoreFixture

  init() throws {
    fixture = try RestoreFixture()
  }

  private func disable(_ name: String) throws {
    try fixture.write {
      try $0.setDisabled(true, caseVariants: [name])
      try $0.audit("user.disable", by: "admin", subject: name)
    }
  }

  private func addUser(_ name: String, until: Int? = nil) throws -> RegisteredUser {
    try fixture.write {
      var user = RegisteredUser(newNamed: name, source: .scim, at: $0.time)
      user.until = until
      user.subject = "issuer \(name)"
      return try $0.save(user)
    }
  }

  @Test func aTransactionWithALostLineIsAGap() throws {
    try fixture.backUp()
    try fixture.write { try $0.users(creatingMissing: (1...20).map { "user-\($0)" }) }

    #expect(fixture.log.lines.count == 4)
    let gaps = try fixture.restore(from: fixture.log.lines.dropLast()).gaps
    #expect(gaps.map { $0.prefix(24) } == ["the logs lack revision 2"])
  }

  @Test func revisionsThatWereGivenOutTwiceAreAGapAndBothCount() throws {
    try fixture.backUp()
    try disable("anna")
    try fixture.copyBack("backup")
    try disable("bob")

    let report = try fixture.restore()

    #expect(report.gaps.contains { $0.contains("different histories at revision 2") })
    #expect(report.repeated.map(\.subject) == ["anna", "bob"])
  }

  @Test func linesOfAnotherHistoryFillNoGap() throws {
    try fixture.backUp(as: "first")
    try disable("anna")
    try disable("bob")
    let lines = fixture.log.lines
    try fixture.copyBack("first")
    try disable("carl")
    try fixture.backUp()
    try disable("dora")

    #expect(try fixture.restore(from: lines).gaps.contains { $0.contains("different histories at revision 3") })
  }

  @Test func aNewerBackupAfterAnOlderOneIsAGapOnceSomethingWasDone() throws {
    try fixture.backUp(as: "older")
    _ = try addUser("anna")
    try fixture.backUp()
    try fixture.restore("older")
    #expect(try fixture.restore().gaps == [])

    try disable("bob")

    #expect(try fixture.restore().gaps.contains { $0.contains("went back to before this backup") })
  }

  @Test func aRestoreRunsAgainWithoutItsOwnLine() throws {
    try fixture.backUp()
    try disable("anna")
    let lines = fixture.log.lines
    try fixture.restore()

    #expect(try fixture.restore(from: lines).gaps == [])
  }

  @Test func aUserWhoseNameWentToAnotherInAGapIsDeleted() throws {
    var first = try addUser("anna")
    try fixture.backUp()
    first.isDeleted = true
    try fixture.write { try $0.save(first) }
    let lost = fixture.log.lines.count
    let second = try addUser("anna", until: 4_000_000_000)

    let report = try fixture.restore(from: Array(fixture.log.lines.dropFirst(lost)))

    #expect(report.gaps.count == 1)
    #expect(try fixture.open().user(named: "anna")?.id == second.id)
  }

  /// Plays random changes before and after a backup, and restores it twice, with more changes in between.
  @Test(arguments: 1...12) func nobodyHasARightThatTheLatestStateLacked(seed: UInt64) throws {
    var changes = RandomChanges(seed: seed)
    try changes.play(40, in: fixture)
    try fixture.backUp()
    for _ in 1...2 {
      try changes.play(25, in: fixture)
      let latest = try State(of: fixture)

      let report = try fixture.restore(from: fixture.log.lines.shuffled(using: &changes), except: ["Interns"])

      #expect(report.gaps == [])
      try State(of: fixture).expectNoRight(beyond: latest)
      changes.mayRenameToExcepted = false
    }
  }
}

/// What a gateway would load from the registry.
private struct State {
  let devices: [String: RegisteredDevice]
  let users: [String: RegisteredUser]
  let disabled: Set<CaselessName>

  init(of fixture: RestoreFixture) throws {
    let registry = try fixture.open()
    let all = PageRequest(after: nil, limit: 1000)
    let rows = try registry.devices(user: nil, app: nil, state: nil, page: all)
    devices = Dictionary(uniqueKeysWithValues: rows.map { ($0.id, $0) })
    users = try registry.users(source: nil, page: all).byID
    disabled = try registry.disabledUsers()
  }

  func admits(_ device: RegisteredDevice) -> Bool {
    device.state == .active && !disabled.contains(CaselessName(device.user)) && users[device.userID ?? ""] != nil
  }

  func expectNoRight(beyond latest: State) throws {
    #expect(disabled.isSuperset(of: latest.disabled))
    for device in devices.values where admits(device) {
      let last = try #require(latest.devices[device.id])
      #expect(latest.admits(last) && last.user == device.user)
      #expect(Set(device.groups).isSubset(of: last.groups))
      #expect(device.groups.contains("interns") == last.groups.contains("interns"))
    }
    for user in users.values {
      let last = try #require(latest.users[user.id])
      #expect(user.name == last.name && user.until ?? .max <= last.until ?? .max)
      #expect(Set(user.groups).isSubset(of: last.groups))
    }
    // A token with their name is restricted by these users' rows.
    for last in latest.users.values where (last.groups + last.exceptedGroups).contains("interns") {
      let user = try #require(users[last.id])
      #expect((user.groups + user.exceptedGroups).contains("interns"))
    }
  }
}

/// Changes of every kind, among so few names that they are often reused.
private struct RandomChanges: RandomNumberGenerator {
  private static let names = ["anna", "bob", "carl", "dora", "erin"]
  private static let groups = ["staff", "hr", "ops", "interns"]
  private static let ends: [Int?] = [nil, nil, 1, 4_000_000_000, 4_100_000_000]

  var seed: UInt64
  /// Whether a group may be renamed to the excepted name. Between two restores it may not: the second would then repeat
  /// the joins that the first has left out, as docs/audit.md says.
  var mayRenameToExcepted = true

  /// SplitMix64.
  mutating func next() -> UInt64 {
    seed &+= 0x9E37_79B9_7F4A_7C15
    let first = (seed ^ (seed >> 30)) &* 0xBF58_476D_1CE4_E5B9
    let second = (first ^ (first >> 27)) &* 0x94D0_49BB_1331_11EB
    return second ^ (second >> 31)
  }

  mutating func play(_ count: Int, in fixture: RestoreFixture) throws {
    for _ in 1...count {
      do { try fixture.write { try change(in: $0) } } catch DirectoryError.nameInUse {}
    }
  }

  private mutating func pick<Item>(_ items: [Item]) -> Item {
    items[Int.random(in: items.indices, using: &self)]
  }

  private mutating func change(in transaction: RegistryTransaction) throws {
    let name = pick(Self.names)
    let source = pick([DirectorySource.local, .scim, .oidc])
    let groups = Self.groups.filter { _ in Bool.random(using: &self) }
    guard var user = try transaction.user(named: name) else {
      try transaction.save(RegisteredUser(newNamed: name, source: source, at: transaction.time))
      return
    }
    switch pick(Array(0..<14)) {
    case 0...2:
      try transaction.save([
        UserChange(user, groupIDs: transaction.groupIDs(named: groups, source: source), from: source)
      ])
      return
    case 3, 4: try transaction.save(transaction.newDevice(id: "\(next())", for: user, ownGroups: groups, app: "app"))
    case 5:
      for var device in try transaction.devices(ofUser: user.id).sorted(by: { $0.id < $1.id }).prefix(1) {
        device.apply(pick(RegisteredDevice.Action.allCases))
        device.ownGroups.removeAll(where: groups.contains)
        device.inherit(from: user)
        try transaction.save(device)
      }
    case 6: try transaction.setDisabled(pick([true, false, false]), caseVariants: [name])
    case 7: user.name = pick(Self.names + ["fred"])
    case 8: user.isActive = pick([true, true, false])
    case 9: user.until = pick(Self.ends)
    case 10: user.isDeleted = pick([true, false])
    default: return try changeGroup(of: source, in: transaction)
    }
    try transaction.save(user)
  }

  private mutating func changeGroup(of source: DirectorySource, in transaction: RegistryTransaction) throws {
    guard var group = try transaction.group(named: pick(Self.groups), source: source) else { return }
    switch pick([0, 1, 2]) {
    case 0: return try transaction.delete(group)
    case 1:
      group.name = pick(Self.groups)
      guard mayRenameToExcepted || group.name != "interns" else { return }
    default: group.until = pick(Self.ends)
    }
    try transaction.save(group)
  }
}
