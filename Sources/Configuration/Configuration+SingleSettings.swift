package import SallyportPolicy
package import SallyportRegistry

/// Readers of single settings, for commands that must work while the rest of the file is invalid or its keys are
/// unreadable.
extension Configuration {
  package static func database(inFileAt path: String) throws(ConfigurationError) -> RegistryLocation {
    do throws(Diagnostic) {
      guard let database = try setting("registry", "database", inFileAt: path) else {
        throw Diagnostic(
          line: nil, problem: "there is no `registry.database`", fix: "name the gateway's own file with --config")
      }
      let passwordFile = try setting("registry", "password_file", inFileAt: path)
      return try RegistryLocation(setting: database, passwordFile: passwordFile, in: LoadContext(path: path))
    } catch {
      throw ConfigurationError(file: path, diagnostic: error)
    }
  }

  /// Returns what a restore needs beside the database: `log.audit`, and the groups that a server's `except` names.
  package static func restoreSettings(inFileAt path: String) throws(ConfigurationError) -> (
    auditLog: Log.Destination, exceptedGroups: Set<CaselessName>
  ) {
    do throws(Diagnostic) {
      let context = LoadContext(path: path)
      let document = try Setting(document: YAMLComposer.document(in: context.configurationText()))
      var log: Log.Destination = .discarded
      if let audit = try document.value(of: "log")?.value(of: "audit") {
        log = try Log.Destination(setting: audit, in: context, isOpened: false)
      }
      var groups: Set<CaselessName> = []
      for server in try document.value(of: "servers")?.items ?? [] {
        guard let exceptions = try server.value(of: "except") else { continue }
        groups.formUnion(try Audience(setting: exceptions).caselessGroups)
      }
      return (log, groups)
    } catch {
      throw ConfigurationError(file: path, diagnostic: error)
    }
  }

  /// Returns the users of `clients.tokens`, as far as they can be read.
  package static func tokenUsers(inFileAt path: String) -> [String] {
    let entries = (try? setting("clients", "tokens", inFileAt: path))?.items ?? []
    return entries.compactMap { try? $0.value(of: "user")?.text() }
  }

  private static func setting(_ section: String, _ key: String, inFileAt path: String) throws(Diagnostic) -> Setting? {
    let text = try LoadContext(path: path).configurationText()
    return try Setting(document: YAMLComposer.document(in: text)).value(of: section)?.value(of: key)
  }
}

extension Setting {
  fileprivate func value(of key: String) throws(Diagnostic) -> Setting? {
    try entries().first { $0.key == key && !$0.value.isEmpty }?.value
  }
}

/// Parses a duration as the configuration writes it, such as `7d`, into seconds.
package func seconds(inDuration text: String) -> Int? {
  Units.milliseconds.value(of: text).map { $0 / 1000 }
}

/// Parses a size as the configuration writes it, such as `64MiB`, into bytes.
package func bytes(inSize text: String) -> Int? {
  Units.bytes.value(of: text)
}
