import SallyportConfiguration
import SallyportPolicy

/// `GET /api/v1/explain`: what the serving configuration does with one user's request.
enum LiveExplanation {
  static func serve(_ call: Call, from gateway: Gateway) throws(CallError) {
    guard let target = try call.parameter("target", Target.forms, parse: { Target($0) }),
      let user = call.parameter("user")
    else { throw CallError(400, "Give a target and a user, as in ?target=wiki.corp.example:443&user=alice.") }
    let (deployment, configuration) = (gateway.deployment, gateway.deployment.configuration)
    let forecaster = Forecaster(
      accessList: configuration.accessList, addressGuard: deployment.addressGuard, hosts: configuration.dns.hosts)
    let identity = Identity(user: user, groups: call.parameters("group"), app: call.parameter("app"))
    let roster = gateway.shared.roster
    let registry = configuration.registry.map { _ in
      RegistryOutlook(
        entitlements: configuration.entitlements,
        devices: roster.deviceIDs(of: user).compactMap { roster.device($0)?.device }.filter { $0.user == user },
        isUserDisabled: roster.disabledUsers.contains(identity.caselessUser))
    }
    call.answer(
      json: Explanation(
        of: target, for: identity, by: forecaster, directory: configuration.directory,
        blocked: configuration.blockedProtocols, registry: registry))
  }
}
