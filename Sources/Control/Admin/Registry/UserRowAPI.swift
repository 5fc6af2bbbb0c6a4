import SallyportConfiguration
import SallyportPolicy
import SallyportRegistry

/// `/api/v1/users`: lists, adds, changes and deletes the registry's users.
enum UserRowAPI {
  private struct AddRequest: Decodable {
    let user: String
    let groups: [String]?
    let until: String?
  }

  private struct ChangeRequest: Decodable {
    let name: String?
    /// A date or a time, or `never`.
    let until: String?
  }

  static func list(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let search = request.parameter("search") ?? ""
    let sources = DirectorySource.allCases.map(\.rawValue).joined(separator: ", ")
    let source = try request.parameter("source", "one of \(sources)", parse: DirectorySource.init)
    let page = try request.pageRequest()
    try gateway.registryWriter().read(respondingTo: request) { registry in
      let users = try registry.users(matching: search, source: source, page: page)
      return Page("users", try UserEntry.entries(for: users, in: registry), for: page, id: \.user)
    }
  }

  static func show(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let name = try request.userName()
    let describer = DeviceDescriber(of: gateway)
    try gateway.registryWriter().read(respondingTo: request) { registry in
      guard let user = try registry.userToShow(named: name) else { throw LocalRequestError.noSuchUser }
      return try UserEntry(describing: user, in: registry, with: describer)
    }
  }

  static func add(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let registryWriter = try gateway.registryWriter()
    let describer = DeviceDescriber(of: gateway)
    request.read(AddRequest.self, upTo: 512 << 10) { [actor = request.actor] body throws(LocalRequestError) in
      let name = try body.user.name(of: "user")
      let groups = try (body.groups ?? []).groupNames()
      let until = try body.until?.endDate()
      registryWriter.write(respondingTo: request) { transaction in
        try transaction.requireAllNodesUpgraded()
        var user = RegisteredUser(newNamed: name, source: .local, at: transaction.time)
        user.until = until
        let groupIDs = try transaction.groupIDs(named: groups, source: .local)
        let saved = try transaction.save([UserChange(user, groupIDs: groupIDs, from: .local)])[0]
        let end = body.until.map { " until \($0)" } ?? ""
        try transaction.audit("user.add", by: actor, subject: name, detail: "in \(groups)\(end)")
        return try UserEntry(describing: saved, in: transaction, with: describer)
      }
    }
  }

  /// Renames a user, or sets their end date.
  static func change(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let registryWriter = try gateway.registryWriter()
    let name = try request.userName()
    let describer = DeviceDescriber(of: gateway)
    request.read(ChangeRequest.self) { [actor = request.actor] body throws(LocalRequestError) in
      let newName = try body.name?.name(of: "name")
      let until = try body.until?.endDate()
      guard newName != nil || body.until != nil else {
        throw LocalRequestError(400, "The body must have name or until.")
      }
      registryWriter.write(respondingTo: request, priority: until == nil ? .ordinary : .shuttingOut) { transaction in
        var user = try transaction.userToChange(named: name)
        if let newName {
          try user.requireNoDirectory(to: "rename")
          // The entry is found under both names.
          try transaction.audit("user.rename", by: actor, subject: newName, detail: "of \(user.name)")
          user.name = newName
        }
        if let text = body.until {
          try transaction.audit("user.until", by: actor, subject: user.name, detail: text)
          user.until = until
        }
        return try UserEntry(describing: transaction.save(user), in: transaction, with: describer)
      }
    }
  }

  /// Deletes a user. Their devices are refused for good, and the name stays disabled until somebody else gets it.
  static func delete(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let name = try request.userName()
    try gateway.registryWriter().write(respondingTo: request, priority: .shuttingOut) {
      [actor = request.actor] transaction in
      var user = try transaction.userToChange(named: name)
      let keys = try transaction.unusedAccessKeys(ofUsers: [user.id])
      user.isDeleted = true
      try transaction.save(user)
      try transaction.audit("user.delete", by: actor, subject: user.name)
      return UserChangeResponse(
        user: user.name, devices: try transaction.devices(ofUser: user.id).count, accessKeys: keys.count)
    }
  }
}

extension Registry {
  /// Returns the user to show for a name. Of several spellings any will do, since its notes name the others.
  func userToShow(named name: String) throws -> RegisteredUser? {
    let namesakes = try users(named: [name]).sorted { $0.name < $1.name }
    return namesakes.first { $0.name == name } ?? namesakes.first
  }
}

extension RegistryTransaction {
  /// Returns the user whom an administrator names, for a change that an older node could not enforce.
  func userToChange(named name: String) throws -> RegisteredUser {
    try requireAllNodesUpgraded()
    guard let user = try user(spelt: name) else { throw LocalRequestError.noSuchUser }
    return user
  }
}

extension RegisteredUser {
  fileprivate func requireNoDirectory(to action: String) throws(LocalRequestError) {
    guard source.isLive else { return }
    throw LocalRequestError(409, "The user comes from \(source.rawValue.uppercased()), so \(action) them there.")
  }
}

extension LocalRequest {
  /// Returns the name in a path under `/api/v1/users/`.
  func userName() throws(LocalRequestError) -> String {
    try segments[3].name(of: "user")
  }
}

extension LocalRequestError {
  fileprivate static var noSuchUser: LocalRequestError { LocalRequestError(404, "There is no user with that name.") }
}
