import FoundationEssentials
import Testing

@testable import SallyportSecureStore

struct SavedKeyTests {
  let fixture: StoreFixture
  let key = SecureStore.makeSavedKey()

  init() throws {
    fixture = try StoreFixture()
    try fixture.store.setSavedKey(key)
  }

  @Test func itOpensTheStoreUntilItIsRemoved() throws {
    try fixture.store.write(Data("secret"), toFile: "a")
    let store = try SecureStore(at: fixture.directory)
    try store.unlock(password: key)
    #expect(try store.contents(ofFile: "a").text == "secret" && store.wasUnlockedWithSavedKey)
    #expect(failure { try store.unlock(password: SecureStore.makeSavedKey()) } == .wrongPassword)

    try store.removeSavedKey()

    #expect(failure { try store.unlock(password: key) } == .wrongPassword)
    try store.unlock(password: StoreFixture.password)
    #expect(!store.wasUnlockedWithSavedKey && !store.hasSavedKey)
  }

  @Test func itCannotSetAPassword() {
    #expect(failure { try fixture.store.changePassword(from: key, to: "new") } == .wrongPassword)
  }

  @Test func aWipeRemovesItAndTheAgentsAddress() throws {
    _ = try fixture.store.publishAgentAddress("127.0.0.1:3128")
    try fixture.store.wipe()
    #expect(try FileManager.default.contentsOfDirectory(atPath: fixture.directory).isEmpty)
    #expect(failure { try fixture.store.unlock(password: key) } == .wiped)
  }

  @Test func aNewStoreReplacesWhatAWipeByTheFirstReleaseHasLeft() throws {
    for name in try FileManager.default.contentsOfDirectory(atPath: fixture.directory) where name != "saved-key" {
      try FileManager.default.removeItem(atPath: "\(fixture.directory)/\(name)")
    }

    #expect(try !SecureStore.create(at: fixture.directory, password: "new").hasSavedKey)
  }

  @Test func anAgentsAddressCountsOnlyWhileItIsHeld() throws {
    let other = try SecureStore(at: fixture.directory)
    var publication = try fixture.store.publishAgentAddress("127.0.0.1:31280")
    let second = try other.publishAgentAddress("127.0.0.1:1")
    withExtendedLifetime(publication) {
      #expect(second == nil)
      #expect(other.agentAddress == "127.0.0.1:31280")
    }
    publication = nil
    #expect(other.agentAddress == nil)
    publication = try other.publishAgentAddress("[::1]:1")
    withExtendedLifetime(publication) { #expect(fixture.store.agentAddress == "[::1]:1") }
  }
}
