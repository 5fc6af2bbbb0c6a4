import SallyportCrypto
import SallyportPolicy
import SallyportWire

/// Turns the credentials that reach one worker into identities.
final class Authenticator {
  private let directory: Directory

  init(directory: Directory) {
    self.directory = directory
  }

  func identity(of peer: VerifiedPeer) -> Identity {
    directory.addingGroups(to: Identity(user: peer.userName, groups: peer.organizationalUnits, expiry: peer.expiry))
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
