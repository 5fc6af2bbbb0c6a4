import FoundationEssentials

@testable import SallyportDeviceCore

/// A device's store with one channel. Only the test's thread uses it.
final class MemoryStorage: DeviceStorage, ChannelStorage, @unchecked Sendable {
  enum Failure: Error {
    case wrongPassword, locked, wiped, diskError
  }

  static let password = "password"
  static let savedKey = "saved key"

  let directory = "/store"
  var storedEnrolment: DeviceEnrolment?
  var storedActivation: PendingActivation?
  var storedContact: GatewayContact?
  var storedChannel: StoredChannel?
  var contactMark: Date?
  var failsToWrite = false
  var hasSavedKey = true
  private var usedSavedKey = false
  private(set) var isUnlocked = true
  private(set) var isWiped = false

  func unlock(password: String) throws {
    guard !isWiped else { throw Failure.wiped }
    guard password == Self.password || (password == Self.savedKey && hasSavedKey) else { throw Failure.wrongPassword }
    isUnlocked = true
    usedSavedKey = password == Self.savedKey
  }

  func revokeSavedKey() -> Bool {
    hasSavedKey = false
    return usedSavedKey
  }

  func lock() { isUnlocked = false }

  func wipe() throws {
    guard !failsToWrite else { throw Failure.diskError }
    isWiped = true
    isUnlocked = false
    storedEnrolment = nil
    storedActivation = nil
    storedContact = nil
    storedChannel = nil
  }

  func indicatesWipe(_ error: any Error) -> Bool { error as? Failure == .wiped }

  func enrolment() throws -> DeviceEnrolment? { try reading(storedEnrolment) }
  func contact() throws -> GatewayContact? { try reading(storedContact) }
  func read() throws -> StoredChannel? { try reading(storedChannel) }
  func updateEnrolment(_ change: (inout DeviceEnrolment?) -> Void) throws { try writing { change(&storedEnrolment) } }
  func setContact(_ contact: GatewayContact) throws { try writing { storedContact = contact } }
  func forgetEarlierDevice() throws { try writing { storedContact = nil } }
  func markContact(at date: Date) { contactMark = date }
  func update(_ change: (inout StoredChannel?) -> Void) throws { try writing { change(&storedChannel) } }

  func updatePendingActivation(_ change: (inout PendingActivation?) -> Void) throws {
    try writing { change(&storedActivation) }
  }

  private func reading<Value>(_ value: Value) throws -> Value {
    guard isUnlocked else { throw isWiped ? Failure.wiped : .locked }
    return value
  }

  private func writing(_ change: () -> Void) throws {
    guard try !reading(failsToWrite) else { throw Failure.diskError }
    change()
  }
}

/// Numbered keys, for certificates that are just their expiry. Only the test's thread uses it.
final class NumberedKeys: DeviceKeys, @unchecked Sendable {
  private var count = 0

  func makeKey() -> (key: String, csr: String) {
    count += 1
    return ("key\(count)", "csr\(count)")
  }

  func expiry(ofCertificate certificate: String, key: String) -> Date {
    Date(timeIntervalSince1970: Double(certificate)!)
  }
}

/// A shared value without a lock, since a simulation has one thread.
final class UnlockedValue<Value>: SharedValue, @unchecked Sendable {
  private var value: Value

  init(_ value: Value) {
    self.value = value
  }

  func withLock<Result>(_ body: (inout Value) -> Result) -> Result { body(&value) }
}
