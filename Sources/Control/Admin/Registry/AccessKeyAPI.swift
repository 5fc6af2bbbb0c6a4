import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportRegistry
import SallyportWire

/// `/api/v1/access-keys`.
enum AccessKeyAPI {
  private struct Order: Decodable {
    struct Holder: Decodable {
      let user: String
      let groups: [String]?
    }

    let user: String?
    /// In place of `user`. The order's `groups` are added to each one's.
    let users: [Holder]?
    let groups: [String]?
    let app: String?
    let lifetime: Int?
  }

  private struct Entry: Encodable, Sendable {
    let id: String
    let user: String
    let groups: [String]
    let app: String?
    let created: Timestamp
    let expires: Timestamp
    let state: String
    let device: String?
    /// Only in the answer that issues it.
    let accessKey: String?

    init(_ key: AccessKey, secret: TypedKey? = nil) {
      id = key.id
      user = key.user
      groups = key.groups
      app = key.app
      device = key.device
      accessKey = secret?.text
      created = Timestamp(unixTime: key.created)
      expires = Timestamp(unixTime: key.expiry)
      state = key.state(at: Instant.unixTime).rawValue
    }
  }

  private static let mostAtOnce = 10000

  static func list(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let user = call.parameter("user")
    let page = try call.pageRequest()
    try gateway.registryWriter().read(answering: call) { registry in
      Page("accessKeys", try registry.accessKeys(user: user, page: page).map { Entry($0) }, for: page, id: \.id)
    }
  }

  /// All of them or none.
  static func issue(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let registryWriter = try gateway.registryWriter()
    let settings = try gateway.snapshot.registry()
    call.read(Order.self, upTo: 8 << 20) { [actor = call.actor] order throws(LocalRequestError) in
      let holders = try holders(in: order)
      let app = try order.app?.name(of: "app")
      let lifetime = try order.lifetime?.lifetime() ?? settings.keyLifetime
      @Sendable func issue(in change: RegistryTransaction) throws -> [Entry] {
        let disabled = try change.disabledUsers()
        return try holders.map { user, groups in
          guard !disabled.contains(CaselessName(user)) else {
            throw LocalRequestError(409, "The user \(user) is disabled.")
          }
          let (key, secret) = try change.issueAccessKey(user: user, groups: groups, app: app, lifetime: lifetime)
          try change.audit("access-key.new", by: actor, subject: key.id, detail: "for \(user) in \(groups)")
          return Entry(key, secret: secret)
        }
      }
      if order.users == nil {
        registryWriter.write(answering: call) { try issue(in: $0)[0] }
      } else {
        registryWriter.write(answering: call) { ["accessKeys": try issue(in: $0)] }
      }
    }
  }

  static func revoke(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let id = call.segments[3]
    let actor = call.actor
    try gateway.registryWriter().write(answering: call) { change in
      try change.revokeAccessKey(id: id)
      guard let key = try change.accessKey(id: id) else {
        throw LocalRequestError(404, "There is no access key with that id.")
      }
      if let device = key.device {
        throw LocalRequestError(409, "The key has been used already; block the device \(device).")
      }
      try change.audit("access-key.revoke", by: actor, subject: id, detail: "for \(key.user)")
      return Entry(key)
    }
  }

  private static func holders(in order: Order) throws(LocalRequestError) -> [(user: String, groups: [String])] {
    guard let holders = order.users ?? order.user.map({ [Order.Holder(user: $0, groups: nil)] }),
      order.users == nil || order.user == nil
    else { throw LocalRequestError(400, "The body must have either user or users.") }
    guard holders.count <= mostAtOnce else {
      throw LocalRequestError(400, "At most \(mostAtOnce) keys are issued at once.")
    }
    return try holders.map { holder throws(LocalRequestError) in
      try (holder.user.name(of: "user"), ((order.groups ?? []) + (holder.groups ?? [])).groupNames())
    }
  }
}

extension Int {
  func lifetime() throws(LocalRequestError) -> Int {
    guard (1...3650 * 86400).contains(self) else {
      throw LocalRequestError(400, "The lifetime must be from 1 second to 10 years.")
    }
    return self
  }
}
