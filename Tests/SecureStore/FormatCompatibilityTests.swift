import FoundationEssentials
import SallyportPolicy
import Testing

@testable import SallyportSecureStore

/// Each fixture was written by the first version of its format, and is never made again. Format 2 differs only in its
/// keys, so its fixtures are the key files that `Fixtures/format-1` got under a policy, before and after a lock,
/// and with a delegation.
struct FormatCompatibilityTests {
  static let lockPart = "449cead471d88b5c28a0a9bd3ed1bac3527502b063144595a06417a500aab00a"
  static let recoveryPart = "f057d978ffbc7eeb171bc0146fa96f1e013730af0b689b4ba902f9d01355e16e"

  let fixture: StoreFixture
  var directory: String { "\(fixture.root)/copy" }

  init() throws {
    fixture = try StoreFixture()
    try FileManager.default.copyItem(atPath: Self.path(of: "format-1"), toPath: directory)
  }

  static func path(of name: String) -> String {
    URL(filePath: #filePath).deletingLastPathComponent().appending(path: "Fixtures/\(name)").path
  }

  func takeKeys(from name: String) throws -> SecureStore {
    for file in ["key", "key-state", "key-state.2"] {
      try Data(hostFile: Self.path(of: "\(name)/\(file)")).overwrite("\(directory)/\(file)")
    }
    return try SecureStore(at: directory)
  }

  @Test func formatOneOpensWhole() throws {
    try expectWhole(StoreFixture.open(directory))
  }

  @Test func formatTwoOpensWholeAndKeepsItsPolicyAndHistory() throws {
    let store = try takeKeys(from: "format-2")
    #expect(store.remainingPasswordAttempts == 9 && store.knownPasswordStatus.policy?.minLength == 8)
    #expect(try store.escrowContact()?.registration == PolicyTests.registration)
    #expect(failure { try store.changePassword(from: StoreFixture.password, to: "an earlier one") } == .invalidArgument)
    try expectWhole(StoreFixture.open(directory))
  }

  @Test(arguments: [false, true])
  func aLockedStoreOfFormatTwoOpensWholeWithTheGatewaysParts(forgotPassword: Bool) throws {
    let store = try takeKeys(from: "format-2-locked")
    #expect(failure { try StoreFixture.open(directory) } == .locked)
    if forgotPassword {
      let policy = try #require(store.knownPasswordStatus.policy)
      try store.recover(
        lockPart: Self.lockPart, recoveryPart: Self.recoveryPart, policy: policy, newPassword: "something new")
    } else {
      try store.reinstate(lockPart: Self.lockPart, password: StoreFixture.password)
    }
    try store.unlock(password: forgotPassword ? "something new" : StoreFixture.password)
    #expect(try store.escrow(forDevice: "d1").recoveryPart == Self.recoveryPart)
    try expectWhole(store)
  }

  /// The store is its own delegate here, which also holds the derivation of a delegate's keys to what it was.
  @Test func aStoreWithADelegationOpensWholeWithTheDelegatesKey() throws {
    let store = try takeKeys(from: "format-2-delegated")
    #expect(store.delegations.map { [$0.delegate, $0.app, $0.salt] } == [["mail", "notes", "salt"]])
    try store.unlock(
      delegatedKey: StoreFixture.open(directory).delegatedKey(for: ["d1", "notes", "salt"]), from: "mail")
    try expectWhole(store)
  }

  /// Checks all that the fixture holds, and that it takes changes.
  private func expectWhole(_ store: SecureStore) throws {
    #expect(try store.contentsOfDirectory(at: "/") == ["empty", "gaps", "mail.db", "notes", "rewritten"])
    #expect(try store.contentsOfDirectory(at: "notes") == ["café.txt", "nothing"])
    #expect(try store.contentsOfDirectory(at: "notes/nothing").isEmpty)
    #expect(try store.contents(ofFile: "notes/café.txt").text == "Meet at noon.\n")
    #expect(try store.contents(ofFile: "empty").isEmpty)
    #expect(try store.contents(ofFile: "gaps") == Data("start") + Data(count: (2 << 20) - 5))
    #expect(
      try store.contents(ofFile: "rewritten") == Data("HEAD")
        + Data(String(repeating: "0123456789", count: 4000).dropFirst(4).utf8))
    let database = try SecureDatabase(store: store, path: "mail.db")
    #expect(try database.query("SELECT * FROM mail").map(\.values) == [[1, "Hello"], [2, "Again"]])

    try store.moveItem(at: "mail.db", to: "notes/mail.db")
    #expect(try database.execute("DELETE FROM mail") == 2)
  }
}
