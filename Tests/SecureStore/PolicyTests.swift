import FoundationEssentials
import SallyportPolicy
import Synchronization
import Testing

@testable import SallyportSecureStore

/// Format 2, which a store has while a password policy governs it. Tests/Testing covers the rules as an app meets them.
struct PolicyTests {
  static let registration = EscrowContact.Registration(
    device: "d1", gateways: ["https://gateway.test"], authorities: "", trustsSystem: true)

  let fixture: StoreFixture
  var policy = StorePasswordPolicy()
  var store: SecureStore { fixture.store }

  init() throws {
    fixture = try StoreFixture()
    policy.maxAttempts = 5
    policy.allowsRecovery = true
    policy.lockRemovesKey = true
    try fixture.store.follow(policy)
    try fixture.store.useEscrow(at: Self.registration)
  }

  func file(_ name: String) throws -> Data { try Data(hostFile: "\(fixture.directory)/\(name)") }

  @Test func withoutAPolicyItIsFormatOneAgain() throws {
    #expect(try file("key")[12] == 2)
    try store.follow(nil)
    #expect(try file("key")[12] == 1)
    #expect(try StoreFolder.names(in: fixture.directory).allSatisfy { !$0.hasPrefix("key-state") })
    _ = try fixture.reopened()
  }

  @Test(arguments: ["key-state", "key-state.2"])
  func eitherCopyIsEnoughAndIsWrittenAgain(name: String) throws {
    try file(name).prefix(100).overwrite("\(fixture.directory)/\(name)")
    #expect(failure { try store.unlock(password: "wrong") } == .wrongPassword)
    #expect(try KeyStateFiles.state(in: Array(file(name)))?.failures == 1)

    for name in ["key-state", "key-state.2"] { try Data("x").overwrite("\(fixture.directory)/\(name)") }
    #expect(failure { try fixture.reopened() } == .damaged)
    try store.wipe()
    #expect(try StoreFolder.names(in: fixture.directory).isEmpty)
  }

  @Test func triesInParallelGetNoMoreAnswersThanTheLimit() throws {
    let answers = Atomic(0)
    try onThreads(20) { number in
      let kind = failure { try SecureStore(at: fixture.directory).unlock(password: "guess \(number)") }
      if kind == .wrongPassword { answers.add(1, ordering: .relaxed) } else { #expect(kind == .locked) }
    }
    let count = answers.load(ordering: .relaxed)
    #expect(count == 4)
  }

  @Test func aTryThatBeganBeforeALockoutGetsNoAnswerAfterIt() throws {
    let before = try store.keyFile.state()
    let record = try #require(before.password)
    for _ in 0..<5 { try? store.unlock(password: "wrong") }
    #expect(failure { try store.keyFile.countingFailure(of: "wrong", against: record, under: before) } == .locked)
  }

  @Test func aRevokedSavedKeyIsNoWrongTry() {
    #expect(failure { try store.unlock(password: SecureStore.makeSavedKey()) } == .wrongPassword)
    #expect(store.remainingPasswordAttempts == 5)
  }

  @Test func anUnlockKeyGivesNoMoreTriesThanTheLimit() throws {
    let part = try store.escrow(forDevice: "d1").lockPart
    try store.removeKeyPart(ofDevice: "d1")
    let attempt = try store.beginUnlockAttempt().text
    for _ in 0..<4 { #expect(failure { try store.reinstate(lockPart: part, password: "wrong") } == .wrongPassword) }
    #expect(try store.beginUnlockAttempt() == (attempt, false))
    #expect(failure { try store.reinstate(lockPart: part, password: "wrong") } == .locked)
    #expect(try store.beginUnlockAttempt().text != attempt)
  }

  @Test func aLockLeavesNothingThatThePasswordOrTheSavedKeyOpens() throws {
    let parts = try store.escrow(forDevice: "d1")
    let savedKey = SecureStore.makeSavedKey()
    try store.setSavedKey(savedKey)
    let record = try #require(try store.keyFile.state().password)

    try store.removeKeyPart(ofDevice: "another")
    _ = try fixture.reopened()
    try store.removeKeyPart(ofDevice: "d1")

    for name in ["key-state", "key-state.2"] {
      let state = try #require(try KeyStateFiles.state(in: Array(file(name))))
      let text = try file(name).text.replacing("\\/", with: "/")
      #expect(state.password == nil && !text.contains(Data(record.bytes).base64EncodedString()))
      #expect(!text.contains(parts.lockPart) && !text.contains(parts.recoveryPart))
    }
    #expect(try store.keyFile.savedKeyRecord() == nil && store.hasSavedKey && !store.accepts(savedKey: savedKey))
    #expect(failure { try store.reinstate(lockPart: parts.recoveryPart, password: StoreFixture.password) } == .damaged)
    #expect(failure { try store.reinstate(lockPart: parts.lockPart, password: nil) } == .wrongPassword)

    try store.reinstate(lockPart: parts.lockPart, password: StoreFixture.password)
    #expect(try store.keyFile.state().password == record && store.accepts(savedKey: savedKey))
  }

  @Test func onlyItsOwnRecoveryPartReplacesThePassword() throws {
    let parts = try store.escrow(forDevice: "d1")
    for wrong in try [parts.lockPart, parts.secret, store.escrow(forDevice: "d2").recoveryPart] {
      let kind = failure {
        try store.recover(lockPart: parts.lockPart, recoveryPart: wrong, policy: policy, newPassword: "new")
      }
      #expect(kind == .damaged)
    }
    _ = try fixture.reopened()
  }

  @Test func aStoreWithoutAPasswordKeepsItsSavedKey() throws {
    let store = try SecureStore.createWithoutPassword(at: "\(fixture.root)/other")
    let key = SecureStore.makeSavedKey()
    try store.setSavedKey(key)
    try store.follow(nil)
    try store.removeSavedKey()
    #expect(store.accepts(savedKey: key) && store.knownPasswordStatus.pendingChange == .missing)
  }

  @Test func numbersAtTheirEndsTrapNothing() throws {
    for number in [Int.min, -1, 0, Int.max] {
      var odd = policy
      odd.maxAge = number
      odd.maxAttempts = number
      odd.history = number
      try store.follow(odd)
      #expect(store.remainingPasswordAttempts == max(1, number))
    }
  }
}
