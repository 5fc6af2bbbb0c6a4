import SallyportConfiguration
import SallyportPolicy
import SallyportProxy
import SallyportWire

/// `GET /api/v1/explain`: what the serving configuration does with one user's request.
enum LiveExplanation {
  static func serve(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    guard let target = try request.parameter("target", RequestTarget.forms, parse: { RequestTarget($0) }),
      let user = request.parameter("user")
    else { throw LocalRequestError(400, "Give a target and a user, as in ?target=wiki.corp.example:443&user=alice.") }
    let snapshot = gateway.snapshot
    let configuration = snapshot.configuration
    let registryCache = gateway.control.registryCache
    let chosen = try request.parameter("device", "one of the user's") { id in
      registryCache.device(id).flatMap { CaselessName(user).matches($0.device.user) ? $0.device : nil }
    }
    let app = chosen?.app ?? request.parameter("app")
    let identity = Identity(user: user, groups: request.parameters("group"), app: app)
    let devices =
      chosen.map { [$0] } ?? registryCache.deviceIDs(of: user).compactMap { registryCache.device($0)?.device }
    // Of several spellings, the one that is asked for counts.
    let owner =
      devices.first { $0.user == user }?.userID.flatMap(registryCache.user(id:)) ?? registryCache.user(named: user)
    var voucherCauses: [String: String] = [:]
    for device in devices {
      voucherCauses[device.id] = snapshot.authenticator.status(of: device, isUserDisabled: false).voucherCause
    }
    let registry = configuration.registry.map { _ in
      RegistryFacts(
        entitlements: configuration.entitlements, user: owner,
        devices: devices.filter { $0.user == owner?.name ?? user && ($0.userID == nil || $0.userID == owner?.id) },
        isUserDisabled: registryCache.disabledUsers.contains(identity.caselessUser), voucherCauses: voucherCauses)
    }
    request.respond(
      json: Explanation(
        of: target, method: request.parameter("method") ?? "GET",
        path: RequestedResource.path(in: request.parameter("target") ?? ""), for: identity, under: snapshot.policy,
        directory: configuration.userDirectory,
        blocked: configuration.blockedProtocols, registry: registry, atUnixTime: Instant.unixTime))
  }
}
