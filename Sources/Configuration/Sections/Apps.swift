import SallyportPolicy
import SallyportWire

extension App {
  /// Reads `apps`.
  static func all(in setting: Setting, context: LoadContext) throws(Diagnostic) -> [App] {
    var lines: [String: Int] = [:]
    return try setting.items.map { entry throws(Diagnostic) in
      let app = try App(setting: entry, in: context)
      if let first = lines.updateValue(entry.line, forKey: app.id) {
        throw entry.diagnostic("\(app.id.excerpt) is already listed on line \(first)", fix: "join the two entries")
      }
      return app
    }
  }

  private init(setting: Setting, in context: LoadContext) throws(Diagnostic) {
    let section = try setting.section(keys: [
      "id", "allow", "versions", "schema", "config", "overrides", "servers", "services", "local_services",
      "easy_activation",
    ])
    try self.init(
      id: section.required("id", example: "com.example.mail").text(),
      audience: Audience(setting: section.required("allow", example: "[group:staff]")))
    versions = try VersionPolicy(setting: section.optional("versions"))
    config = try AppSetting(section: section.optional("config"))
    let schema = try section["schema"].map { setting throws(Diagnostic) in try AppSchema(setting: setting, in: context)
    }
    try schema?.check(config, writtenIn: section.optional("config"))
    for item in section.optional("overrides").items {
      let override = try item.section(keys: ["allow", "config"])
      let audience = try Audience(setting: override.required("allow", example: "[group:hr]"))
      let written = try override.required("config", example: "{signature: HR}")
      let changes = try AppSetting(section: written)
      try schema?.check(config.overlaid(with: changes), writtenIn: written)
      overrides.append((audience, changes))
    }
    servers = try section["servers"].map(Cluster.init(setting:))?.members ?? []
    services = try section.optional("services").items.map(Service.init(setting:))
    localServices = try section.optional("local_services").items.map(Service.init(setting:))
    mayVouch = try section["easy_activation"]?.flag() ?? false
  }
}

extension App.Service {
  fileprivate init(setting: Setting) throws(Diagnostic) {
    guard case .mapping = setting.content else {
      try self.init(id: setting.text(), version: nil)
      return
    }
    let section = try setting.section(keys: ["id", "version"])
    try self.init(
      id: section.required("id", example: "com.example.directory").text(), version: section["version"]?.text())
  }
}

extension VersionPolicy {
  /// Reads `versions` or `library_versions`. A plain list gives the versions that are allowed.
  init(setting: Setting) throws(Diagnostic) {
    self.init()
    if setting.isEmpty { return }
    guard case .mapping = setting.content else {
      allowed = try setting.versions()
      return
    }
    let section = try setting.section(keys: ["allowed", "disallowed", "minimum", "update_url"])
    allowed = try section["allowed"]?.versions()
    disallowed = try section.optional("disallowed").versions()
    minimum = try section["minimum"]?.version()
    updateURL = try section["update_url"]?.text()
  }
}

extension Setting {
  fileprivate func version() throws(Diagnostic) -> Version {
    guard let version = Version(try text()) else {
      throw invalid("a version", fix: "write numbers and dots, as in 2.10; for a range, use `minimum` and `disallowed`")
    }
    return version
  }

  fileprivate func versions() throws(Diagnostic) -> Set<Version> {
    Set(try items.map { item throws(Diagnostic) in try item.version() })
  }
}

extension AppSetting {
  fileprivate init(section: Setting) throws(Diagnostic) {
    self =
      try section.entries().isEmpty ? .section([:]) : AppSetting(YAMLNode(content: section.content, line: section.line))
  }

  /// Converts a node. Without `keepingSpelling`, an unquoted scalar is a number however it is spelled.
  init(_ node: YAMLNode, keepingSpelling: Bool = true) {
    self =
      switch node.content {
      case .null: .null
      case .scalar(let text) where node.isQuoted: .text(text)
      case .scalar(let text): (keepingSpelling ? nil : AppSetting(number: text)) ?? AppSetting(plain: text)
      case .sequence(let items): .list(items.map { AppSetting($0, keepingSpelling: keepingSpelling) })
      case .mapping(let entries):
        .section(entries.reduce(into: [:]) { $0[$1.key] = AppSetting($1.value, keepingSpelling: keepingSpelling) })
      }
  }

  /// Infers the type of an unquoted scalar. A number is one only if JSON spells it the same way, so that `1.10` and
  /// `007` reach the app as they were written.
  private init(plain text: String) {
    if let flag = Bool(text.lowercased()) {
      self = .flag(flag)
    } else if let integer = Int(text), "\(integer)" == text {
      self = .integer(integer)
    } else if let number = Double(text), number.isFinite, "\(number)" == text {
      self = .number(number)
    } else {
      self = .text(text)
    }
  }
}
