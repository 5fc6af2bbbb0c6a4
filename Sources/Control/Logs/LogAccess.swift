import SallyportConfiguration
import SallyportPolicy
import SallyportRegistry

/// Decides whose logs an administrator may ask for and read, and which devices can send one.
///
/// A log names every server that its device failed to reach, direct ones too. So a read-only administrator sees only
/// that it exists, and the helpdesk can't have a protected user's.
struct LogAccess {
  /// The first version of the client library that keeps a log.
  private static let firstLibrary = "0.2.0"

  private let access: Configuration.Administrator.Access?
  private let protectedUsers: ProtectedUsers?
  private let areLogsOn: Bool

  /// It is made in the registry's job, as `ProtectedUsers` must be.
  init(_ access: Configuration.Administrator.Access?, under configuration: Configuration) {
    self.access = access
    protectedUsers = access == .helpdesk ? ProtectedUsers(under: configuration) : nil
    areLogsOn = configuration.registry?.deviceLogs != nil
  }

  /// Throws unless the administrator may read this device's logs.
  func checkReading(of device: RegisteredDevice, in registry: some RegistryReading) throws {
    guard access != .full else { return }
    guard let protectedUsers else {
      throw LocalRequestError(403, "A read-only token may list logs, and not read them.")
    }
    try protectedUsers.checkReach(of: device.user, ownGroups: device.groups, in: registry)
  }

  /// Throws unless the administrator may ask this device for its log or for detail, and the device can follow that.
  func checkOrder(to device: RegisteredDevice, in registry: some RegistryReading) throws {
    try checkReading(of: device, in: registry)
    guard areLogsOn else { throw LocalRequestError.logsAreOff }
    guard device.wipe == .none else { throw LocalRequestError(409, "The device is wiped, and its log with it.") }
    guard let library = device.libraryVersion else {
      throw LocalRequestError(409, "The device does not run Sallyport's client library, so it keeps no log.")
    }
    guard let version = Version(library), let first = Version(Self.firstLibrary), version >= first else {
      throw LocalRequestError(
        409, "The device has version \(library) of the client library, and logs need \(Self.firstLibrary) or later.")
    }
  }

  /// Runs one of the checks, and returns the sentence with which it refuses, if it does.
  static func refusal(by check: () throws -> Void) throws -> String? {
    do {
      try check()
      return nil
    } catch let refusal as LocalRequestError {
      return refusal.message
    }
  }
}
