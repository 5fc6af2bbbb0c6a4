import SallyportConfiguration
import SallyportCrypto
import SallyportMetrics
package import SallyportPolicy
package import SallyportWire

/// Turns certificates and tokens into identities, under one configuration.
package final class Authenticator: Sendable {
  private let directory: UserDirectory
  private let signInPolicy: SignInPolicy
  private let trust: ClientTrust
  private let entitlements: Entitlements
  /// The seconds after its expiry for which a device's certificate can be renewed.
  private let grace: Int
  private let registry: any DeviceRegistry

  init(_ configuration: Configuration, trust: ClientTrust, registry: any DeviceRegistry) {
    directory = configuration.userDirectory
    signInPolicy = configuration.signInPolicy
    entitlements = configuration.entitlements
    grace = configuration.registry?.grace ?? 0
    self.trust = trust
    self.registry = registry
  }

  // MARK: Devices

  /// Returns the peer's certificate as a device's, or nil if no device authority signed it.
  func deviceCertificate(of peer: VerifiedPeer) -> DeviceCertificate? {
    guard let authority = peer.keys.first(where: trust.deviceAuthorityKeys.contains) else { return nil }
    return DeviceCertificate(
      id: peer.userName, authority: authority, notBefore: peer.validFrom, notAfter: peer.expiry,
      isPostdated: Instant.unixTime < peer.validFrom)
  }

  /// Looks up the device with a certificate from `authority`. Its status may still refuse it.
  package func device(_ id: String, from authority: Digest) throws(Termination) -> AuthenticatedDevice {
    guard trust.deviceAuthorityKeys.contains(authority) else {
      throw Termination(.unauthenticated, cause: "the device's authority is no longer trusted")
    }
    guard registry.isCurrent else { throw .registryUnavailable }
    guard let (device, isUserDisabled) = registry.device(id) else { throw .unknownDevice }
    let proof = Identity.Proof.device(authority: authority, groups: device.groups)
    return assess(device, user: nil, isUserDisabled: isUserDisabled, proof: proof)
  }

  /// Returns a device's status. Its user is taken from the registry cache unless one is given.
  package func status(of device: RegisteredDevice, user: RegisteredUser? = nil, isUserDisabled: Bool) -> DeviceStatus {
    assess(device, user: user, isUserDisabled: isUserDisabled).status
  }

  package func identity(of device: RegisteredDevice) -> Identity {
    assess(device, user: nil, isUserDisabled: false).identity
  }

  /// Returns the identity that a device of this user has, if it has no groups of its own.
  package func identity(of user: RegisteredUser) -> Identity {
    directory.addingGroups(
      to: Identity(user: user.name, groups: user.groups, expiry: user.until, caselessNames: user.caselessNames))
  }

  /// Returns the identity of a visitor, with their user's name and groups as they are now.
  func identity(of session: VisitorSession) throws(Termination) -> Identity {
    guard registry.isCurrent else { throw .registryUnavailable }
    guard let user = registry.user(id: session.userID), user.isActive else { throw .userDisabled }
    let own = Identity(
      user: user.name, groups: user.groups, expiry: min(session.expiry, user.until ?? .max), proof: .session(session),
      isVisitor: true, caselessNames: user.caselessNames)
    return directory.addingGroups(to: own)
  }

  /// Returns what this configuration makes of a device. Live tunnels follow the device's row and not its certificate,
  /// so the identity expires only with the device, its user, its sign-in or a voucher. Vouchers are taken from
  /// `newerRows`, which has devices by id, and otherwise from the registry cache.
  package func assess(
    _ device: RegisteredDevice, user given: RegisteredUser?, isUserDisabled: Bool, proof: Identity.Proof? = nil,
    newerRows: [String: RegisteredDevice] = [:]
  ) -> AuthenticatedDevice {
    let user = given ?? device.userID.flatMap(registry.user(id:))
    let deadline = signInPolicy.deadline(of: device, user: user)
    let now = Instant.unixTime
    let vouchers = VoucherChain(above: device, grace: grace, at: now) { newerRows[$0] ?? registry.device($0)?.device }
    let own = Identity(
      user: device.user, groups: device.groups, device: device.id, app: device.app,
      expiry: [device.finalExpiry, user?.until, deadline, vouchers.expiry].compactMap(\.self).min(), proof: proof,
      caselessNames: user?.caselessNames ?? Identity.CaselessNames())
    let identity = directory.addingGroups(to: own)
    let status = entitlements.status(
      of: device, as: identity, isUserDisabled: isUserDisabled || user?.hasEnded(atUnixTime: now) == true,
      needsSignIn: now >= deadline ?? .max, vouchers: vouchers)
    return AuthenticatedDevice(device: device, identity: identity, status: status, signInDeadline: deadline)
  }

  // MARK: Users' certificates and tokens

  func identity(of peer: VerifiedPeer) -> Identity {
    let groups = trust.permittedGroups(peer.organizationalUnits, ofUser: peer.userName, keys: peer.keys)
    let proof = Identity.Proof.certificate(groups: peer.organizationalUnits, serials: peer.serials, keys: peer.keys)
    return directory.addingGroups(to: Identity(user: peer.userName, groups: groups, expiry: peer.expiry, proof: proof))
  }

  /// Returns the owner of the token in Proxy-Authorization, which is a Bearer token or the password of Basic.
  func identity(in headers: borrowing Fields) -> Identity? {
    guard let value = headers.first(.proxyAuthorization) else { return nil }
    if let token = headers.credentials(at: value, scheme: "bearer") { return owner(of: headers[token]) }
    guard let encoded = headers.credentials(at: value, scheme: "basic"), let pair = Base64.decode(headers[encoded]),
      let colon = pair.firstIndex(of: .colon)
    else { return nil }
    return owner(of: pair.span.extracting(droppingFirst: colon + 1))
  }

  /// Returns what the credential behind an identity of an earlier configuration stands for under this one.
  func currentIdentity(behind previous: Identity) throws(Termination) -> Identity {
    switch previous.proof {
    case .certificate(let namedGroups, let serials, let keys):
      if let problem = trust.rejection(ofUser: previous.user, serials: serials, keys: keys) {
        throw Termination(.unauthenticated, cause: "the certificate of \(previous.user) \(problem)")
      }
      let groups = trust.permittedGroups(namedGroups, ofUser: previous.user, keys: keys)
      let own = Identity(
        user: previous.user, groups: groups, expiry: previous.expiry, proof: previous.proof,
        isLinked: trust.isLinked(user: previous.user, keys: keys))
      return inheritingGroups(directory.addingGroups(to: own))
    case .device(let authority, _):
      let device = try device(previous.device ?? "", from: authority)
      if let refusal = Termination(device.status) { throw refusal }
      return device.identity
    case .session(let session): return try identity(of: session)
    case .token(let digest):
      if let owner = directory.identity(forToken: digest), owner.user == previous.user {
        return inheritingGroups(owner)
      }
    case nil: break
    }
    throw Termination(.unauthenticated, cause: "the token of \(previous.user) is no longer listed")
  }

  /// Adds the groups of the registry's user of that name, if the operator has linked the credential's source.
  package func inheritingGroups(_ identity: Identity) -> Identity {
    guard identity.isLinked else { return identity }
    if let user = registry.user(named: identity.caselessUser) {
      return identity.adding(groups: user.groups, exceptedGroups: user.exceptedGroups)
    }
    // A former name gives no right, but a rename must not get a credential past `except`.
    let formerHolders = registry.users(formerlyNamed: identity.caselessUser)
    return identity.adding(groups: [], exceptedGroups: formerHolders.flatMap { $0.groups + $0.exceptedGroups })
  }

  private func owner(of token: Bytes) -> Identity? {
    token.isEmpty ? nil : directory.identity(forToken: Digest(of: token))
  }
}

extension Fields {
  /// Returns the position of what follows `scheme` in an authorization header's value (RFC 9110 §11.4), or nil if the
  /// value has another scheme.
  package func credentials(at value: Range<Int>, scheme: StaticString) -> Range<Int>? {
    let text = self[value]
    let length = scheme.utf8CodeUnitCount
    guard text.starts(ignoringCaseWith: scheme), text.count > length, text[length].isBlank else { return nil }
    return value.suffix(text.trimming(length..<text.count).count)
  }
}
