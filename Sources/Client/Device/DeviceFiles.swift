import FoundationEssentials
import SallyportDeviceCore
import SallyportSecureStore

/// A device's records in its secure store.
struct DeviceFiles: DeviceStorage {
  private static let key = "device"

  private let store: SecureStore
  private let enrolments: KeyValueStore<DeviceEnrolment>
  private let activations: KeyValueStore<PendingActivation>
  private let contacts: KeyValueStore<GatewayContact>

  init(in store: SecureStore) {
    self.store = store
    enrolments = KeyValueStore("enrolment", in: store)
    activations = KeyValueStore("activation", in: store)
    contacts = KeyValueStore("contact", in: store)
  }

  var directory: String { store.directory }
  var isWiped: Bool { store.isWiped }

  func unlock(password: String) throws { try store.unlock(password: password) }
  func lock() { store.lock() }
  func wipe() throws { try store.wipeUnobserved() }
  func indicatesWipe(_ error: any Error) -> Bool { (error as? SecureStoreError)?.kind == .wiped }

  func revokeSavedKey() -> Bool {
    // If it can't be removed, each later unlock with it is undone in the same way.
    try? store.removeSavedKey()
    return store.wasUnlockedWithSavedKey
  }

  func enrolment() throws -> DeviceEnrolment? {
    let enrolment = try enrolments.value(for: Self.key)
    // The mark is wrong after a crash, or where the first release has made or activated the store.
    if store.isMarkedActivated != (enrolment != nil) { updateMark() }
    return enrolment
  }

  func updateEnrolment(_ change: (inout DeviceEnrolment?) -> Void) throws {
    try enrolments.update(Self.key, change)
    updateMark()
  }

  func contact() throws -> GatewayContact? { try contacts.value(for: Self.key) }
  func setContact(_ contact: GatewayContact) throws { try contacts.update(Self.key) { $0 = contact } }

  func forgetEarlierDevice() throws {
    try store.keepDelegations(to: [])
    try contacts.removeAll()
  }

  var contactMark: Date? { store.contactMark.map { Date(timeIntervalSince1970: Double($0)) } }
  func markContact(at date: Date) throws { try store.markContact(atUnixTime: Int(date.timeIntervalSince1970)) }

  func updatePendingActivation(_ change: (inout PendingActivation?) -> Void) throws {
    try activations.update(Self.key, change)
  }

  /// Makes the mark that `Device.isActivated` reads agree with the store. If that fails, the next read tries again.
  private func updateMark() {
    try? store.withLock(named: "\(SecureStore.libraryFolder)/mark") {
      try store.markActivated(enrolments.value(for: Self.key) != nil)
    }
  }
}
