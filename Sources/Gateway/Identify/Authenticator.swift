import SallyportCrypto
import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// Turns the credentials that reach the gateway into identities.
final class Authenticator: Sendable {
  private let directory: Directory
  private let trust: ClientTrust

  init(directory: Directory, trust: ClientTrust) {
    self.directory = directory
    self.trust = trust
  }

  func identity(of peer: VerifiedPeer) -> Identity {
    let groups = peer.organizationalUnits
    let proof = Identity.Proof.certificate(groups: groups, serials: peer.serials, keys: peer.keys)
    return directory.addingGroups(to: Identity(user: peer.userName, groups: groups, expiry: peer.expiry, proof: proof))
  }

  /// What the credential behind an identity stands for now.
  func renewed(_ identity: Identity) throws(Ending) -> Identity {
    switch identity.proof {
    case .certificate(let groups, let serials, let keys):
      if let objection = trust.objection(toSerials: serials, keys: keys) {
        throw Ending(.unauthenticated, cause: "the certificate of \(identity.user) \(objection)")
      }
      return directory.addingGroups(
        to: Identity(user: identity.user, groups: groups, expiry: identity.expiry, proof: identity.proof))
    case .token(let digest):
      if let owner = directory.identity(forToken: digest), owner.user == identity.user { return owner }
    case nil: break
    }
    throw Ending(.unauthenticated, cause: "the token of \(identity.user) is no longer listed")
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

  private func owner(of token: Bytes) -> Identity? {
    token.isEmpty ? nil : directory.identity(forToken: Digest(of: token))
  }
}

extension Fields {
  /// What follows the scheme in an authorization value, if it has that scheme (RFC 9110 §11.4).
  func credentials(at value: Range<Int>, scheme: StaticString) -> Range<Int>? {
    let (text, length) = (self[value], scheme.utf8CodeUnitCount)
    guard text.starts(ignoringCaseWith: scheme), text.count > length, text[length].isBlank else { return nil }
    return value.suffix(text.trimming(length..<text.count).count)
  }
}
