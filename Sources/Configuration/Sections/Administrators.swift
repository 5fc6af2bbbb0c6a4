import SallyportWire

extension Configuration.Administrator {
  /// The administrator who holds the content of `admin.token_file`.
  private static let tokenFileAdministrator: Configuration.Administrator = Self(name: "admin", access: .full)

  /// Reads `admin.tokens`.
  static func all(in setting: Setting, besideFileWith fileToken: Digest?) throws(Diagnostic) -> [Digest: Self] {
    var administrators: [Digest: Self] = fileToken.map { [$0: tokenFileAdministrator] } ?? [:]
    for entry in setting.items {
      let section = try entry.section(keys: ["name", "access", "sha256"])
      let name = try section.required("name", example: "alice").text()
      let word = try section.required("access", example: "read-only").keyword(among: Access.allCases.map(\.rawValue))
      let administrator = Self(name: name, access: Access(rawValue: word) ?? .readOnly)
      let digest = try section.required("sha256", example: "9f86...")
      if let first = administrators.updateValue(administrator, forKey: try ClientsSection.digest(digest)) {
        throw digest.diagnostic("this token is already that of \(first.name.excerpt)", fix: "give each name its own")
      }
    }
    return administrators
  }
}
