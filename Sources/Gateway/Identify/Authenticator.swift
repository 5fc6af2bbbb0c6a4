import SallyportConfiguration
import SallyportCrypto
import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// Turns the credentials that reach the gateway into identities.
final class Authenticator: Sendable {
  private let directory: UserDirectory
  private let trust: ClientTrust
  private let entitlements: Entitlements
  private let registryCache: RegistryCache

  init(_ configuration: Configuration, trust: ClientTrust, registryCache: RegistryCache) {
    directory = configuration.directory
    entitlements = configuration.entitlements
    self.trust = trust
    self.registryCache = registryCache
  }

  /// The authority that verified a certificate decides its kind. Nil unless that is a device's.
  func deviceCertificate(of peer: VerifiedPeer) -> DeviceCertificate? {
    guard let authority = peer.keys.first(where: trust.deviceAuthorityKeys.contains) else { return nil }
    return DeviceCertificate(id: peer.userName, authority: authority, expiry: peer.expiry)
  }

  func admission(of id: String, from authority: Digest) throws(Termination) -> AuthenticatedDevice {
    guard trust.deviceAuthorityKeys.contains(authority) else {
      throw Termination(.unauthenticated, cause: "the device's authority is no longer trusted")
    }
    guard registryCache.isCurrent else { throw .registryUnavailable }
    guard let (device, isUserDisabled) = registryCache.device(id) else {
      throw Termination(.unauthenticated, cause: "the registry has no such device")
    }
    let identity = identity(of: device, proof: .device(authority: authority, groups: device.groups))
    return AuthenticatedDevice(
      device: device, identity: identity,
      standing: entitlements.status(of: device, as: identity, isUserDisabled: isUserDisabled))
  }

  func standing(of device: RegisteredDevice, isUserDisabled: Bool) -> DeviceStatus {
    entitlements.status(of: device, as: identity(of: device), isUserDisabled: isUserDisabled)
  }

  func identity(of peer: VerifiedPeer) -> Identity {
    let groups = trust.permittedGroups(peer.organizationalUnits, ofUser: peer.userName, keys: peer.keys)
    let proof = Identity.Proof.certificate(groups: peer.organizationalUnits, serials: peer.serials, keys: peer.keys)
    return directory.addingGroups(to: Identity(user: peer.userName, groups: groups, expiry: peer.expiry, proof: proof))
  }

  /// What the credential behind an identity stands for now.
  func renewed(_ identity: Identity) throws(Termination) -> Identity {
    switch identity.proof {
    case .certificate(let named, let serials, let keys):
      if let objection = trust.objection(toUser: identity.user, serials: serials, keys: keys) {
        throw Termination(.unauthenticated, cause: "the certificate of \(identity.user) \(objection)")
      }
      let groups = trust.permittedGroups(named, ofUser: identity.user, keys: keys)
      return directory.addingGroups(
        to: Identity(user: identity.user, groups: groups, expiry: identity.expiry, proof: identity.proof))
    case .token(let digest):
      if let owner = directory.identity(forToken: digest), owner.user == identity.user { return owner }
    case .device(let authority, _):
      let admission = try admission(of: identity.device ?? "", from: authority)
      if let objection = Termination(admission.standing) { throw objection }
      return admission.identity
    case nil: break
    }
    throw Termination(.unauthenticated, cause: "the token of \(identity.user) is no longer listed")
  }

  /// The owner of the token in Proxy-Authorization: a Bearer token, or the password of Basic.
  func identity(in fields: borrowing Fields) -> Identity? {
    guard let value = fields.first(.proxyAuthorization) else { return nil }
    if let token = fields.credentials(at: value, scheme: "bearer") { return owner(of: fields[token]) }
    guard let encoded = fields.credentials(at: value, scheme: "basic"), let pair = Base64.decode(fields[encoded]),
      let colon = pair.firstIndex(of: .colon)
    else { return nil }
    return owner(of: pair.span.extracting(droppingFirst: colon + 1))
  }

  /// A device's live tunnels follow its row and not its certificate, so it expires only if the device itself ends.
  func identity(of device: RegisteredDevice, proof: Identity.Proof? = nil) -> Identity {
    directory.addingGroups(
      to: Identity(
        user: device.user, groups: device.groups, device: device.id, app: device.app, expiry: device.end, proof: proof))
  }

  private func owner(of token: Bytes) -> Identity? {
    token.isEmpty ? nil : directory.identity(forToken: Digest(of: token))
  }
}

extension Fields {
  /// What follows the scheme in an authorization value, if it has that scheme (RFC 9110 §11.4).
  func credentials(at value: Range<Int>, scheme: StaticString) -> Range<Int>? {
    let text = self[value]
    let length = scheme.utf8CodeUnitCount
    guard text.starts(ignoringCaseWith: scheme), text.count > length, text[length].isBlank else { return nil }
    return value.suffix(text.trimming(length..<text.count).count)
  }
}
