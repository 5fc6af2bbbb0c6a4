import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

struct SimulatedKeyringTests {
  @Test(arguments: [KeyStorage.automatic, .keyring, .tpm])
  func aSimulatedStoreKeepsItsKeyInMemory(storage: KeyStorage) throws {
    let simulation = try Simulation()
    let store = try SecureStore.create(at: simulation.makeStoreDirectory(), password: "first")
    let other = try SecureStore.create(at: simulation.makeStoreDirectory(), password: "first")
    try storage.saveKey(for: store)
    try storage.saveKey(for: other)

    let reopened = try SecureStore(at: store.directory)
    try reopened.unlock(password: #require(KeyStorage.key(for: reopened, mayPrompt: false)))
    #expect(store.savedKeyLocations == nil)

    KeyStorage.removeKey(ofStoreAt: store.directory)
    #expect(KeyStorage.key(for: store, mayPrompt: false) == nil)
    #expect(KeyStorage.key(for: other, mayPrompt: false) != nil)
  }
}
