import SallyportCrypto
import SallyportPolicy
import SallyportWire

/// `clients`: the credentials that the gateway takes.
struct Clients {
  let authorities: [Certificate]
  let revocationLists: [RevocationList]
  let tokens: [Digest: Identity]

  init(setting: Setting, hasRegistry: Bool, in context: Context) throws(Fault) {
    let section = try setting.section(keys: ["ca", "crl", "tokens"])
    authorities = try section.optional("ca").items.contents(readBy: context.certificates)
    revocationLists = try section.optional("crl").items.contents(readBy: context.revocationLists)
    tokens = try Self.tokens(section.optional("tokens"))
    if authorities.isEmpty, tokens.isEmpty, !hasRegistry {
      throw setting.fault("nobody could sign in", fix: "add a `ca`, or an entry of `tokens` from `sallyport token new`")
    }
    if authorities.isEmpty, !revocationLists.isEmpty {
      throw section.optional("crl").fault("there is no authority that it applies to", fix: "add `ca`, or remove `crl`")
    }
  }

  /// Reads the top-level `groups`.
  static func groups(_ setting: Setting) throws(Fault) -> [String: [String]] {
    var members: [String: [String]] = [:]
    for (group, users) in try setting.entries() { members[group] = try users.texts() }
    return members
  }

  private static func tokens(_ setting: Setting) throws(Fault) -> [Digest: Identity] {
    let entries = setting.items
    var owners: [Digest: Identity] = Dictionary(minimumCapacity: entries.count)
    for entry in entries {
      let token = try entry.section(keys: ["user", "groups", "sha256", "expires"])
      let user = try token.required("user", example: "alice").text()
      let (groups, expiry) = try (token.optional("groups").texts(), token["expires"]?.unixTime())
      let digestSetting = try token.required("sha256", example: "9f86...")
      let digest = try digest(digestSetting)
      let owner = Identity(user: user, groups: groups, expiry: expiry, proof: .token(digest))
      if let first = owners.updateValue(owner, forKey: digest) {
        throw digestSetting.fault(
          "this token is already listed for \(first.user.excerpt)",
          fix: "give each entry a token of its own from `sallyport token new`")
      }
    }
    return owners
  }

  static func digest(_ setting: Setting) throws(Fault) -> Digest {
    // The value stays out of the message, since it may be the token itself.
    guard let digest = Digest(hex: try setting.text()) else {
      throw setting.fault(
        "the value is not 64 hexadecimal digits", fix: "write the token's SHA-256, which `sallyport token new` prints")
    }
    return digest
  }
}
