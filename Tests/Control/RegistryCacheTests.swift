import SallyportCrypto
import SallyportPolicy
import SallyportProxy
import SallyportWire
import Testing

@testable import SallyportControl
@testable import SallyportRegistry

/// Each test starts with a cache that has read Alice's phone and Bob's tablet.
struct RegistryCacheTests {
  private let cache = RegistryCache()
  private let start = Instant(nanoseconds: 0) + .seconds(100)
  private let phone = RegisteredDevice(id: "phone", user: "alice", groups: [], app: "mail", activated: 0)
  private let tablet = RegisteredDevice(id: "tablet", user: "bob", groups: [], app: "mail", activated: 0)
  private let alice = CaselessName("alice")

  init() {
    read(devices: [phone, tablet], isEverything: true)
  }

  @discardableResult private func read(
    devices: [RegisteredDevice] = [], users: [(name: String, isDisabled: Bool)] = [], keys: [DatedSigningKey] = [],
    isEverything: Bool = false
  ) -> ChangeSet {
    cache.apply(
      ChangedRows(isSnapshot: isEverything, devices: devices, users: [], disabledNames: users, signingKeys: keys),
      readAt: start)
  }

  @Test func aChangedRowConcernsOnlyItsUser() {
    var blocked = phone
    blocked.isBlocked = true

    let changes = read(devices: [blocked, tablet])

    #expect(changes.users == [alice])
    #expect(!changes.concernsEverybody)
    #expect(cache.device("phone")?.device == blocked)
  }

  @Test func aRenewalOrANewDeviceConcernsNobody() {
    var renewed = phone
    renewed.certificateExpiry = 500
    let laptop = RegisteredDevice(id: "laptop", user: "Alice", groups: [], app: "mail", activated: 0)

    #expect(read(devices: [renewed, laptop]).isEmpty)
    #expect(cache.device("phone")?.device.certificateExpiry == 500)
    #expect(cache.deviceIDs(of: "ALICE").sorted() == ["laptop", "phone"])
  }

  @Test(arguments: [false, true])
  func aVouchersRenewalConcernsItsUser(afterAFullRead: Bool) {
    var notes = RegisteredDevice(id: "notes", user: "alice", groups: [], app: "notes", activated: 0)
    notes.voucher = phone.id
    read(devices: [phone, notes], isEverything: afterAFullRead)
    var renewed = phone
    renewed.certificateExpiry = 500

    #expect(read(devices: [renewed]).users == [alice])
  }

  @Test func aFullReadReplacesEverythingAndConcernsEverybody() {
    read(users: [("bob", true)])

    #expect(read(devices: [tablet], isEverything: true).concernsEverybody)
    #expect(cache.device("phone") == nil)
    #expect(cache.disabledUsers.isEmpty)
  }

  @Test func aUserStaysDisabledWhileAnyCaseVariantIs() {
    read(users: [("Alice", true), ("ALICE", true)])

    read(users: [("Alice", false)])
    #expect(cache.device("phone")?.isUserDisabled == true)

    #expect(read(users: [("ALICE", false)]).users == [alice])
    #expect(cache.device("phone")?.isUserDisabled == false)
  }

  @Test func anUnsavedBlockAppliesAtOnceAndOutlastsAFullRead() {
    let block = AdminAction.device("phone", .block)

    let (enforced, changes) = cache.enforceUnsaved([block])
    read(devices: [phone, tablet], isEverything: true)

    #expect(enforced == [block])
    #expect(changes.users == [alice])
    #expect(cache.hasUnsavedActions)
    #expect(cache.device("phone")?.device.isBlocked == true)
    #expect(cache.device("tablet")?.device.isBlocked == false)
  }

  @Test func aUserCanBeDisabledBeforeThatIsSaved() {
    _ = cache.enforceUnsaved([.user(CaselessName("ALICE"), isDisabled: true)])

    #expect(cache.disabledUsers == [alice])
    #expect(cache.device("phone")?.isUserDisabled == true)
  }

  @Test(arguments: [
    AdminAction.device("phone", .unblock), .user(CaselessName("alice"), isDisabled: false), .device("unknown", .wipe),
  ])
  func onlyARestrictionOfSomebodyKnownAppliesBeforeItIsSaved(action: AdminAction) {
    let (enforced, changes) = cache.enforceUnsaved([action])

    #expect(enforced.isEmpty)
    #expect(changes.isEmpty)
    #expect(!cache.hasUnsavedActions)
  }

  @Test func clearingAnUnsavedActionLetsTheRowDecideAgain() {
    let lock = AdminAction.device("phone", .lock)
    _ = cache.enforceUnsaved([lock])

    #expect(cache.clearUnsaved([lock, .device("tablet", .lock)]).users == [alice])
    #expect(cache.device("phone")?.device.isLocked == false)
    #expect(!cache.hasUnsavedActions)
  }

  @Test func goesStaleOnceAndRecoversWithTheNextRead() {
    #expect(cache.markStale(ifReadBefore: start).isEmpty)
    #expect(cache.isCurrent)

    #expect(cache.markStale(ifReadBefore: start + .seconds(1)).concernsEverybody)
    #expect(!cache.isCurrent)
    #expect(cache.markStale(ifReadBefore: start + .seconds(2)).isEmpty)

    #expect(cache.apply(nil, readAt: start + .seconds(3)).concernsEverybody)
    #expect(cache.isCurrent)
    #expect(cache.markStale(ifReadBefore: start + .seconds(3)).isEmpty)
  }

  @Test func reportsSigningKeysOnlyWhenTheyChange() throws {
    let keys = [DatedSigningKey(try SigningKey(), signsFrom: 0)]

    #expect(read(keys: keys).hasNewKeys)
    #expect(!read(keys: keys).hasNewKeys)
    #expect(cache.signingKeys.current(at: 0)?.id == keys[0].key.id)
  }
}
