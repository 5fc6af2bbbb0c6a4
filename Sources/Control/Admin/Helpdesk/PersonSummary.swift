import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `GET /api/v1/person`: all that the registry and the configuration have under one name, for the console's page.
///
/// It answers for any name, since a person who has only a token or an outside certificate has no row.
struct PersonSummary: Encodable, Sendable {
  /// A group, and one of the ways in which the person has it.
  private struct Group: Encodable, Sendable {
    let group: String
    /// A source of the registry's groups, or `configuration`, `token` or `device`.
    let source: String
    var until: Timestamp?
    var hasEnded = false
    /// The one device that has it.
    var device: String?
  }

  private var user: String
  /// The person's row, with their devices.
  private var account: UserEntry?
  private var groups: [Group] = []
  private var hasToken = false
  private var isDisabled = false
  /// Whether the helpdesk may not act on them.
  private var isProtected = false

  static func serve(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    guard let name = try request.parameter("user")?.name(of: "user") else {
      throw LocalRequestError(400, "Give a user, as in ?user=alice.")
    }
    let configuration = gateway.snapshot.configuration
    let describer = DeviceDescriber(of: gateway)
    let isDisabled = gateway.control.disabledUsers.contains(CaselessName(name))
    gateway.read(respondingTo: request) { registry in
      var person = PersonSummary(user: name, isDisabled: isDisabled)
      let row = try registry?.userToShow(named: name)
      if let registry, let row { try person.add(row, in: registry, with: describer) }
      person.addGroups(from: configuration.userDirectory, row: row)
      person.groups.sort { ($0.group.lowercased(), $0.source) < ($1.group.lowercased(), $1.source) }
      if let registry { person.isProtected = try ProtectedUsers(under: configuration).includes(name, in: registry) }
      return person
    }
  }

  private mutating func add(_ row: RegisteredUser, in registry: Registry, with describer: DeviceDescriber) throws {
    user = row.name
    account = try UserEntry(describing: row, in: registry, with: describer)
    // A claim's group does not count where SCIM or LDAP has a group of that name.
    for group in try registry.groups(ofUser: row.id)
    where !(group.source == .oidc && row.exceptedGroups.contains(group.name)) {
      let until = group.until.map(Timestamp.init(unixTime:))
      groups.append(Group(group: group.name, source: group.source.rawValue, until: until, hasEnded: group.hasEnded))
    }
    for device in try registry.devices(ofUser: row.id) where device.wipe == .none {
      groups += device.ownGroups.map { Group(group: $0, source: "device", device: device.id) }
    }
  }

  private mutating func addGroups(from directory: UserDirectory, row: RegisteredUser?) {
    let names = Identity.CaselessNames(includesUser: row?.caselessNames.includesUser ?? false)
    let configured = directory.addingGroups(to: Identity(user: user, caselessNames: names)).groups
    groups += configured.map { Group(group: $0, source: "configuration") }
    let name = CaselessName(user)
    let tokens = directory.tokenGroups(atUnixTime: Instant.unixTime).filter { name.matches($0.key) }.values.joined()
    hasToken = !tokens.isEmpty
    groups += Set(tokens.joined()).subtracting(configured).map { Group(group: $0, source: "token") }
  }
}
