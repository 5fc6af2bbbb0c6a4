import FoundationEssentials
import SallyportClient

let challengeCommands: Commands = [
  "removeCredentials": { arguments, driver in
    try await driver.object(arguments.target, as: Session.self).removeCredentials()
    return .null
  },
  "addIdentity": { arguments, driver in
    try driver.object(arguments.target, as: Device.self).clientIdentities.add(ClientIdentity(arguments))
    return .null
  },
  "removeIdentity": { arguments, driver in
    let identities = try driver.object(arguments.target, as: Device.self).clientIdentities
    for identity in try identities.all() where identity.name == arguments.name.string {
      try identities.remove(identity)
    }
    return .null
  },
  "identityNames": { arguments, driver in
    try driver.object(arguments.target, as: Device.self).clientIdentities.all().map(\.name).json
  },
]

extension SessionConfiguration {
  /// The part of a session's `configuration` that concerns challenges and client certificates.
  mutating func configureChallenges(_ json: JSON, driver: Driver) throws {
    clientIdentities = try json.clientIdentities.elements.map { try ClientIdentity($0) }
    refusedAuthenticationMethods = try Set(
      json.refusedAuthenticationMethods.elements.compactMap {
        try $0.choice(among: ["Basic": Challenge.Method.basic, "Negotiate": .negotiate])
      })
    kerberos.kdcs = json.kdcs.members.mapValues { $0.elements.compactMap(\.string) }
    kerberos.user = json.kerberosUser.string
    if json.challengeHandler.bool == true { challengeHandler = { try await driver.ask("challenge", about: $0) } }
  }
}

extension Driver {
  /// Lets the test play a challenge handler.
  func ask(_ event: String, about challenge: Challenge) async throws -> Challenge.Answer {
    let reply = try await ask(
      event,
      [
        "method": "\(challenge.method)", "host": challenge.host, "port": Int(challenge.port),
        "realm": challenge.realm, "isSecure": challenge.isSecure, "failures": challenge.previousFailureCount,
        "failure": challenge.previousFailure,
      ])
    return try reply.choice(among: ["cancel": .cancel, "refuse": .refuseMethod])
      ?? .use(user: reply.user.text, password: reply.password.text)
  }
}

extension ClientIdentity {
  fileprivate init(_ json: JSON) throws {
    try self.init(pkcs12: json.pkcs12.bytes, password: json.password.text)
  }
}
