import FoundationEssentials

/// A note, as the server sends it and as the database keeps it.
package struct Note: Codable, Equatable, Sendable {
  package let id: Int
  package let text: String
}

/// What the app shows. Each state of the device has one screen, and only one of them shows any note.
package enum Screen: Equatable, Sendable {
  /// The app asks for a user, an access key and a new password.
  case signIn
  /// The app asks for the password.
  case password
  /// An administrator has locked the device, so the app asks for the password and an unlock key.
  case unlockKey
  /// An administrator has blocked the device or disabled its user.
  case blocked
  /// The user may not use this app, or this version of it.
  case notEntitled(updateURL: URL?)
  /// The gateway no longer knows the device. The app asks for a new access key, and for the password that it has.
  case expired
  /// The device has been wiped or signed out. The app says so, and offers to sign in again.
  case wiped
  case notes([Note])
}
