import Dispatch
import FoundationEssentials
import Glibc
import Synchronization
import TestSupport
import Testing

@testable import SallyportClient
@testable import SallyportSecureStore

/// A TPM 2.0 in software (swtpm), on a Unix socket and without a resource manager.
private final class SoftwareTPM: Sendable {
  private let scratch: Scratch

  init() throws {
    scratch = try Scratch()
    try scratch.run(
      """
      swtpm socket --daemon --pid file=$PWD/pid --tpm2 --tpmstate dir=$PWD --flags not-need-init,startup-clear \
      --server type=unixio,path=$PWD/tpm --ctrl type=unixio,path=$PWD/tpm.ctrl
      """)
  }

  deinit { try? send(SIGKILL) }

  var tcti: String { "swtpm:path=\(scratch.path("tpm"))" }
  var tpm: TPM { TPM(tcti: tcti) }

  func send(_ signal: Int32) throws { try scratch.run("kill -\(signal) $(cat pid)") }

  @discardableResult
  func run(_ command: String) throws -> String { try scratch.run("export TPM2TOOLS_TCTI=\(tcti); \(command)") }
}

/// The TPM as a place for a saved key. The keyring needs a desktop session, which test_key_storage.py has.
@Suite(.serialized) struct KeyStorageTests {
  private let scratch: Scratch
  private let chip: SoftwareTPM
  private let store: SecureStore

  init() throws {
    scratch = try Scratch()
    chip = try SoftwareTPM()
    store = try SecureStore.create(at: scratch.path("store"), password: "password", cost: .minimal)
  }

  private func savedKey(of store: SecureStore) -> String? {
    KeyStorage.key(for: store, mayPrompt: false, tpm: chip.tpm)
  }

  @Test func aSealedKeyOpensAMovedStoreAndIsInNoFile() throws {
    try KeyStorage.tpm.saveKey(for: store, tpm: chip.tpm)
    try scratch.run("mv store moved")

    let moved = try SecureStore(at: scratch.path("moved"))
    let key = try #require(savedKey(of: moved))
    try moved.unlock(password: key)

    #expect(try scratch.shell("grep -r \(key) moved").status == 1)
    #expect(try chip.run("tpm2_getcap handles-transient; tpm2_getcap handles-persistent") == "")
    let other = try SoftwareTPM()
    #expect(withExtendedLifetime(other) { KeyStorage.key(for: moved, mayPrompt: false, tpm: other.tpm) } == nil)
  }

  @Test func aNewKeyRevokesTheEarlierOne() throws {
    try KeyStorage.tpm.saveKey(for: store, tpm: chip.tpm)
    let earlier = try #require(savedKey(of: store))

    try KeyStorage.tpm.saveKey(for: store, tpm: chip.tpm)

    #expect(savedKey(of: store) != nil)
    #expect(!store.accepts(savedKey: earlier))
  }

  @Test(arguments: [true, false])
  func aWipeAndARevocationDestroyTheSealedKey(wipes: Bool) throws {
    try KeyStorage.tpm.saveKey(for: store, tpm: chip.tpm)
    try scratch.run("ln store/key-locations link")

    if wipes { try store.wipe() } else { try store.removeSavedKey() }

    #expect(store.savedKeyLocations == nil)
    #expect(try Set(scratch.bytes("link")) == [0])
  }

  @Test func storesThatShareATPMSaveAtOnceAndEachEndsWithAKey() throws {
    let sameStore = try SecureStore(at: store.directory)
    try sameStore.unlock(password: "password")
    let stores = [store, sameStore, try SecureStore.create(at: scratch.path("other"), password: "a", cost: .minimal)]
    let errors = Mutex<[String]>([])

    DispatchQueue.concurrentPerform(iterations: stores.count) { index in
      do { try KeyStorage.tpm.saveKey(for: stores[index], tpm: chip.tpm) } catch {
        errors.withLock { $0.append("\(error)") }
      }
    }

    #expect(errors.withLock { $0 } == [])
    #expect(stores.allSatisfy { savedKey(of: $0) != nil })
  }

  @Test func objectsThatAKilledProcessLeftDoNotFillTheTPM() throws {
    try KeyStorage.tpm.saveKey(for: store, tpm: chip.tpm)
    try chip.run("for slot in 1 2 3; do tpm2_createprimary -G ecc -c $slot; done")

    #expect(savedKey(of: store) != nil)
  }

  @Test func aHungTPMEndsTheSaveAndTheEarlierKeyStays() throws {
    try KeyStorage.tpm.saveKey(for: store, tpm: chip.tpm)
    let earlier = try #require(savedKey(of: store))
    try chip.send(SIGSTOP)

    let error = #expect(throws: ClientError.self) {
      try KeyStorage.tpm.saveKey(for: store, tpm: TPM(tcti: chip.tcti, timeout: .milliseconds(100)))
    }

    #expect(error?.code == .keyStorageUnavailable)
    #expect(error?.description.contains("did not finish in time") == true)
    #expect(store.accepts(savedKey: earlier))
  }

  @Test func aTPMWithAnOwnersPasswordIsRefusedWithItsReason() throws {
    try chip.run("tpm2_changeauth -c owner secret")

    let error = #expect(throws: ClientError.self) { try KeyStorage.tpm.saveKey(for: store, tpm: chip.tpm) }

    #expect(error?.description.contains("authorization failure") == true)
    #expect(!store.hasSavedKey)
  }

  @Test func aLockedStoreGetsNoKey() throws {
    store.lock()

    let error = #expect(throws: ClientError.self) { try KeyStorage.tpm.saveKey(for: store, tpm: chip.tpm) }

    #expect((error?.underlyingError as? SecureStoreError)?.kind == .locked)
  }

  @Test(arguments: ["", "[", #"[{"tpm":{"sealed":{"publicArea":"AA==","privateArea":""}}}]"#])
  func aDamagedListGivesNoKeyUntilTheNextSave(list: String) throws {
    try KeyStorage.tpm.saveKey(for: store, tpm: chip.tpm)
    try scratch.write("store/key-locations", list)
    #expect(savedKey(of: store) == nil)

    try KeyStorage.tpm.saveKey(for: store, tpm: chip.tpm)

    #expect(savedKey(of: store) != nil)
  }
}
