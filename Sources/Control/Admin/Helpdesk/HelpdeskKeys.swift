import SallyportConfiguration
import SallyportPolicy
import SallyportRegistry

/// The limits on the access keys that the helpdesk issues. Such a key gives a user who exists one more device, and
/// nothing that the user did not have.
struct HelpdeskKeys: Sendable {
  /// Each recipient costs several queries, for which all other jobs of the registry wait.
  private static let keysPerRequestLimit = 100

  let configuration: Configuration

  /// Throws unless the helpdesk may ask for keys of this kind.
  func check(_ recipients: [(user: String, groups: [String])], lifetime: Int) throws(LocalRequestError) {
    guard recipients.allSatisfy(\.groups.isEmpty) else {
      throw LocalRequestError(403, "A key from the helpdesk carries no groups. The device gets those of its user.")
    }
    guard lifetime <= configuration.registry?.keyLifetime ?? 0 else {
      throw LocalRequestError(403, "A key from the helpdesk lasts no longer than registry.key_lifetime.")
    }
    guard recipients.count <= Self.keysPerRequestLimit else {
      throw LocalRequestError(403, "The helpdesk issues at most \(Self.keysPerRequestLimit) keys at once.")
    }
  }

  /// Returns the user for each name, or throws if the helpdesk may not issue a key to one of them.
  func users(named names: [String], in transaction: RegistryTransaction) throws -> [RegisteredUser] {
    let protected = ProtectedUsers(under: configuration)
    return try names.map { name in
      guard let user = try transaction.user(spelt: name) else {
        throw LocalRequestError(403, "There is no user \(name), and the helpdesk can't add one.")
      }
      try protected.checkReach(of: user.name, in: transaction)
      // The name of a user whose end date has come is disabled only at the next poll.
      guard user.isActive, !user.hasEnded(atUnixTime: transaction.time) else {
        throw LocalRequestError(409, "The user \(name) is disabled.")
      }
      return user
    }
  }
}

extension RegistryTransaction {
  /// Whether a key is the helpdesk's, and its user has become protected since it was issued.
  func isBeyondHelpdesk(_ key: AccessKey, of owner: RegisteredUser, under configuration: Configuration) throws -> Bool {
    try !helpdeskKeys(among: [key.id]).isEmpty && ProtectedUsers(under: configuration).includes(owner.name, in: self)
  }
}
