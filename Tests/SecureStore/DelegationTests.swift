import FoundationEssentials
import SallyportPolicy
import Testing

@testable import SallyportSecureStore

struct StoreDelegationTests {
  let fixture: StoreFixture
  var store: SecureStore { fixture.store }

  init() throws {
    fixture = try StoreFixture()
    try store.setDelegation(to: "mail", salt: "s", app: "notes", key: "key of mail")
  }

  @Test func aKeyDependsOnTheStoreAndOnEachWordOfItsSubject() throws {
    let other = try StoreFixture()
    defer { withExtendedLifetime(other) {} }
    let keys =
      try [["a", "b"], ["ab", ""], ["a", "c"]].map(store.delegatedKey) + [other.store.delegatedKey(for: ["a", "b"])]
    #expect(Set(keys).count == 4)
    #expect(try store.delegatedKey(for: ["a", "b"]) == keys[0])
  }

  @Test func aKeyOpensUntilItIsReplacedOrRemovedAndIsNoPassword() throws {
    let other = try SecureStore(at: fixture.directory)
    try other.unlock(delegatedKey: "key of mail", from: "mail")
    #expect(other.wasUnlockedByDelegate && !other.wasUnlockedWithSavedKey)
    #expect(failure { try other.changePassword(from: "key of mail", to: "new") } == .wrongPassword)

    try store.setDelegation(to: "mail", salt: "s", app: "notes", key: "newer key")
    #expect(failure { try other.unlock(delegatedKey: "key of mail", from: "mail") } == .wrongPassword)
    try store.keepDelegations(to: ["browser"])
    #expect(failure { try other.unlock(delegatedKey: "newer key", from: "mail") } == .wrongPassword)
    #expect(try store.keyFile.state().formatOneRecord != nil)
  }

  @Test func aWrongKeyCostsNoTry() throws {
    var policy = StorePasswordPolicy()
    policy.maxAttempts = 3
    policy.wipesAfterMaxAttempts = true
    try store.follow(policy)
    #expect(failure { try store.unlock(delegatedKey: "wrong", from: "mail") } == .wrongPassword)
    #expect(store.remainingPasswordAttempts == 3)
  }
}

struct StreamingTests {
  @Test func aFileThatChangesMidwayIsNotSentMixed() throws {
    let fixture = try StoreFixture()
    try fixture.store.write(Data(count: 600_000), toFile: "a")
    let handle = try fixture.store.openFile(at: "a", mode: .updating)
    let stream = try fixture.store.stream(ofFile: "a")
    #expect(failure { try stream.forEachPiece { _ in try handle.write(Data("x")) } } == .busy)
  }

  @Test func aFileThatIsReplacedMidwayIsSentAsItWas() throws {
    let fixture = try StoreFixture()
    try fixture.store.write(Data(repeating: 7, count: 600_000), toFile: "a")
    var sent = Data()
    try fixture.store.stream(ofFile: "a").forEachPiece { piece in
      sent.append(contentsOf: piece)
      try fixture.store.write(Data("new"), toFile: "a")
    }
    #expect(sent == Data(repeating: 7, count: 600_000))
  }

  @Test func aLockBetweenTwoPiecesEndsTheFileAndLeavesNothing() throws {
    let fixture = try StoreFixture()
    #expect(failure { try fixture.store.addFile(at: "a", size: 600_000) { _ in fixture.store.lock() } } == .locked)
    try fixture.store.unlock(password: StoreFixture.password)
    #expect(!fixture.store.fileExists(at: "a"))
  }
}
