import SallyportConfiguration
import SallyportPolicy
import SallyportRegistry

/// The users whom the helpdesk can't act on: all who have access to the console, and those in `admin.protected`.
///
/// An access key lets its holder act as the user, so every doubt counts as protection. Names match in any letter case,
/// a former name counts, and so does a group that has ended or that only one of the user's credentials has.
struct ProtectedUsers {
  private let audiences: [Audience]
  private let directory: UserDirectory
  private let tokenGroups: [CaselessName: [String]]

  /// Takes time in proportion to `clients.tokens`, so it is made in the registry's job and not on the main loop.
  init(under configuration: Configuration) {
    let admin = configuration.admin
    let tokenHolders = Audience(users: Set(admin?.administrators.values.map(\.name) ?? []))
    let signIn = admin?.signIn
    audiences = [tokenHolders, admin?.protected, signIn?.full, signIn?.helpdesk, signIn?.readOnly].compactMap(\.self)
    directory = configuration.userDirectory
    let groups = directory.tokenGroups(atUnixTime: .min).map { (CaselessName($0.key), Array($0.value.joined())) }
    tokenGroups = Dictionary(groups, uniquingKeysWith: +)
  }

  /// Whether anybody with this name is protected. `ownGroups` are those of a device that may have no user's row yet.
  func includes(_ name: String, ownGroups: [String] = [], in registry: some RegistryReading) throws -> Bool {
    let users = try registry.users(named: [name])
    let ids = users.map(\.id)
    var groups = ownGroups
    groups += try ids.flatMap { try registry.groups(ofUser: $0) }.map(\.name)
    groups += try registry.devices(ofUsers: ids).flatMap(\.groups)
    groups += try registry.openAccessKeys(ofUsers: ids).flatMap(\.groups)
    return ([name] + users.flatMap(\.formerNames)).contains { name in
      let own = Identity(user: name, groups: groups + tokenGroups[CaselessName(name), default: []])
      let identity = directory.addingGroups(to: own)
      return audiences.contains { $0.includesInAnyCase(identity) }
    }
  }

  /// Throws the helpdesk's refusal if the name is protected.
  func checkReach(of name: String, ownGroups: [String] = [], in registry: some RegistryReading) throws {
    guard try includes(name, ownGroups: ownGroups, in: registry) else { return }
    throw LocalRequestError(403, "The user \(name) is protected from the helpdesk, so this needs full access.")
  }
}
