/// Who can reach one target now, as `GET /api/v1/who-can` tells it.
package struct WhoCanAnswer: Codable, Sendable {
  /// One credential with which a user passes, or their account itself.
  package struct Way: Codable, Sendable {
    package enum Kind: String, Codable, Sendable {
      /// The user's own name and groups pass, and so would those of a device that they add.
      case account
      case device, token
      /// An access key that has not been used yet.
      case accessKey
    }

    package let kind: Kind
    /// The id of the device or the key.
    package let id: String?
    /// The app with which it passes, if that matters or is known.
    package let app: String?
    /// The entries of `allow` that name it. There are none if it passes only by `enforce: false`.
    package let allowedAs: [String]
  }

  package struct User: Codable, Sendable {
    package let user: String
    package let ways: [Way]
  }

  package let target: String
  package let rule: String?
  /// Why nobody can reach the target, whoever they are.
  package let refusal: String?
  package let users: [User]
  /// The users whom the rules allow, and whose only way in is a device that is blocked, locked or wiped.
  package let shutOut: [String]
  /// What the gateway can't know, and so is not in `users`.
  package let unknown: [String]
  package let notes: [String]
}
