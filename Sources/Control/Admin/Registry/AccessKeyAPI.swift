import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `/api/v1/access-keys`: lists, issues and revokes the keys with which devices activate.
enum AccessKeyAPI {
  /// The body of a request for one key or for many.
  private struct IssueRequest: Decodable {
    struct Recipient: Decodable {
      let user: String
      let groups: [String]?
    }

    let user: String?
    /// The recipients of many keys, in place of `user`. The request's `groups` are added to each one's.
    let users: [Recipient]?
    let groups: [String]?
    let app: String?
    let lifetime: Int?
    /// What lists are to call the device, in place of any name that it reports.
    let deviceName: String?
  }

  private struct Entry: Encodable, Sendable {
    let id: String
    let user: String
    /// The key's own groups and its user's.
    let groups: [String]
    let app: String?
    let created: Timestamp
    let expires: Timestamp
    let state: String
    let device: String?
    /// The secret, which is only in the response that issues it.
    let accessKey: String?
    /// Whether the helpdesk issued it. It is left out for any other.
    let isFromHelpdesk: Bool?

    init(_ key: AccessKey, of owner: RegisteredUser?, isFromHelpdesk: Bool, secret: SingleUseKey? = nil) {
      self.isFromHelpdesk = isFromHelpdesk ? true : nil
      id = key.id
      user = key.user
      groups = Set(key.groups + (owner?.groups ?? [])).sorted()
      app = key.app
      device = key.device
      accessKey = secret?.text
      created = Timestamp(unixTime: key.created)
      expires = Timestamp(unixTime: key.expiry)
      state = key.state(at: Instant.unixTime).rawValue
    }
  }

  private static let keysPerRequestLimit = 10000

  static func list(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let user = request.parameter("user")
    let page = try request.pageRequest()
    let state = try request.parameter("state", "unused, used, revoked or expired", parse: AccessKey.State.init)
    try gateway.registryWriter().read(respondingTo: request) { registry in
      let keys = try registry.accessKeys(user: user, state: state, page: page)
      let owners = try registry.users(ids: keys.compactMap(\.userID)).byID
      let fromHelpdesk = try registry.helpdeskKeys(among: keys.map(\.id))
      let entries = keys.map { key in
        Entry(key, of: key.userID.flatMap { owners[$0] }, isFromHelpdesk: fromHelpdesk.contains(key.id))
      }
      return Page("accessKeys", entries, for: page, id: \.id)
    }
  }

  static func issue(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try issueKeys(request, from: gateway, within: nil)
  }

  static func issueForHelpdesk(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try issueKeys(request, from: gateway, within: HelpdeskKeys(configuration: gateway.snapshot.configuration))
  }

  static func revoke(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try revokeKey(request, from: gateway, onlyIfFromHelpdesk: false)
  }

  /// Lets the helpdesk take back a key of its own, such as one that it has read out to the wrong person.
  static func revokeForHelpdesk(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try revokeKey(request, from: gateway, onlyIfFromHelpdesk: true)
  }

  /// Issues all the keys that are asked for, or none.
  private static func issueKeys(
    _ request: LocalRequest, from gateway: any RunningGateway, within helpdesk: HelpdeskKeys?
  )
    throws(LocalRequestError)
  {
    let registryWriter = try gateway.registryWriter()
    let settings = try gateway.snapshot.registry()
    request.read(IssueRequest.self, upTo: 8 << 20) { [actor = request.actor] body throws(LocalRequestError) in
      let recipients = try Self.recipients(in: body)
      let app = try body.app?.name(of: "app")
      let lifetime = try body.lifetime?.validatedLifetime() ?? settings.keyLifetime
      let deviceName = body.deviceName?.deviceLabel
      try helpdesk?.check(recipients, lifetime: lifetime)
      @Sendable func issue(in transaction: RegistryTransaction) throws -> [Entry] {
        let disabled = try transaction.disabledUsers()
        if let (user, _) = recipients.first(where: { disabled.contains(CaselessName($0.user)) }) {
          throw LocalRequestError(409, "The user \(user) is disabled.")
        }
        let names = recipients.map(\.user)
        let users = try helpdesk?.users(named: names, in: transaction) ?? transaction.users(creatingMissing: names)
        return try zip(users, recipients.map(\.groups)).map { user, groups in
          let (key, secret) = try transaction.issueAccessKey(
            for: user, groups: groups, app: app, lifetime: lifetime, deviceName: deviceName)
          if helpdesk != nil { try transaction.markAsFromHelpdesk(key) }
          try transaction.audit("access-key.new", by: actor, subject: key.id, detail: "for \(user.name) in \(groups)")
          return Entry(key, of: user, isFromHelpdesk: helpdesk != nil, secret: secret)
        }
      }
      if body.users == nil {
        registryWriter.write(respondingTo: request) { try issue(in: $0)[0] }
      } else {
        registryWriter.write(respondingTo: request) { ["accessKeys": try issue(in: $0)] }
      }
    }
  }

  private static func revokeKey(_ request: LocalRequest, from gateway: any RunningGateway, onlyIfFromHelpdesk: Bool)
    throws(LocalRequestError)
  {
    let id = request.segments[3]
    let actor = request.actor
    try gateway.registryWriter().write(respondingTo: request, priority: .shuttingOut) { transaction in
      let isFromHelpdesk = try !transaction.helpdeskKeys(among: [id]).isEmpty
      guard isFromHelpdesk || !onlyIfFromHelpdesk else {
        throw LocalRequestError(403, "The helpdesk may revoke only the keys that it has issued.")
      }
      try transaction.revokeAccessKey(id: id)
      guard let key = try transaction.accessKey(id: id) else {
        throw LocalRequestError(404, "There is no access key with that id.")
      }
      if let device = key.device {
        throw LocalRequestError(409, "The key has been used already; block the device \(device).")
      }
      try transaction.audit("access-key.revoke", by: actor, subject: id, detail: "for \(key.user)")
      return Entry(key, of: try key.userID.flatMap(transaction.user(id:)), isFromHelpdesk: isFromHelpdesk)
    }
  }

  private static func recipients(in body: IssueRequest) throws(LocalRequestError) -> [(user: String, groups: [String])]
  {
    guard let recipients = body.users ?? body.user.map({ [IssueRequest.Recipient(user: $0, groups: nil)] }),
      body.users == nil || body.user == nil
    else { throw LocalRequestError(400, "The body must have either user or users.") }
    guard recipients.count <= keysPerRequestLimit else {
      throw LocalRequestError(400, "At most \(keysPerRequestLimit) keys are issued at once.")
    }
    return try recipients.map { recipient throws(LocalRequestError) in
      try (recipient.user.name(of: "user"), ((body.groups ?? []) + (recipient.groups ?? [])).groupNames())
    }
  }
}
