import SallyportWire

extension Configuration.Administrator {
  /// The administrator who holds the content of `admin.token_file`.
  private static let tokenFileAdministrator: Configuration.Administrator = Self(name: "admin", isReadOnly: false)

  /// Reads `admin.tokens`.
  static func all(in setting: Setting, besideFileWith fileToken: Digest?) throws(Diagnostic) -> [Digest: Self] {
    var administrators: [Digest: Self] = fileToken.map { [$0: tokenFileAdministrator] } ?? [:]
    for entry in setting.items {
      let section = try entry.section(keys: ["name", "access", "sha256"])
      let administrator = try Self(
        name: section.required("name", example: "alice").text(),
        isReadOnly: section.required("access", example: "read-only").keyword(among: ["read-only", "full"]) != "full")
      let digest = try section.required("sha256", example: "9f86...")
      if let first = administrators.updateValue(administrator, forKey: try ClientsSection.digest(digest)) {
        throw digest.diagnostic("this token is already that of \(first.name.excerpt)", fix: "give each name its own")
      }
    }
    return administrators
  }
}
