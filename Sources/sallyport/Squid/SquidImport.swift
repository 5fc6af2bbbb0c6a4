import SallyportConfiguration
import SallyportPolicy
import SallyportWire

/// A squid.conf, turned into the sections `servers`, `deny` and `dns`.
struct SquidImport {
  private static let lineWidth = 120

  let notes: [ImportNotes.Note]
  let rules: ImportedRules
  /// The rules that the operator may want instead, if they differ. They open more than Squid did.
  let suggestion: ImportedRules?
  private let squid: SquidConfiguration

  init(path: String) throws(CommandFailure) {
    squid = try SquidConfiguration(path: path)
    rules = try ImportedRules(squid)
    suggestion = try Self.suggestion(for: squid, beside: rules)
    notes = Self.notes(on: squid, becoming: rules).sorted
  }

  /// Returns a whole configuration: `base` with these servers in place of its own. It keeps all of its `deny`, and what
  /// of its `dns` the squid.conf does not set.
  func configuration(basedOn base: ConfigurationText) -> String {
    let keptDenials = base.items(of: "deny")
    let sections =
      comments + lines(of: rules, keeping: keptDenials) + dnsLines(keeping: base)
      + (suggestion.map { Self.suggestionHeading + lines(of: $0, keeping: keptDenials).map { "# \($0)" } } ?? [])
    return base.replacing(["servers", "deny", "dns"], with: sections)
  }

  private static func suggestion(for squid: SquidConfiguration, beside rules: ImportedRules) throws(CommandFailure)
    -> ImportedRules?
  {
    guard squid.mayHaveSuggestion else { return nil }
    for includesLocalhost in [false, true] {
      let relaxed = squid.suggestion(includesLocalhost: includesLocalhost)
      let suggested = try ImportedRules(relaxed, trustsParentWithAddresses: true)
      if !suggested.servers.isEmpty { return suggested.servers == rules.servers ? nil : suggested }
    }
    return nil
  }

  private static func notes(on squid: SquidConfiguration, becoming rules: ImportedRules) -> ImportNotes {
    var notes = squid.notes
    for line in squid.httpAccess.lines {
      let location = line.location
      if rules.planner.narrowedLines.contains(location) {
        let subject = line.isAllow ? "it allows" : "Squid allows after this last line"
        let reason = "a host's port has one `allow`, `except`, route and set of addresses"
        notes.add("not all that \(subject) is opened, since \(reason)", at: location)
      } else if line.isAllow, !rules.planner.carriedLines.contains(location), !notes.has(location) {
        notes.add("it opens nothing, since other lines refuse, or may refuse, all that it matches", at: location)
      }
      let refusesNames = line.terms.contains { term in
        let acl = squid.table.acls[term.acl]
        return acl.subject == .domain && acl.usesDNS != .no && term.isNegated == line.isAllow
      }
      if refusesNames, rules.closesAddresses {
        notes.add(
          "Squid also applies it to the name that an address has in reverse DNS, so addresses as targets stay closed",
          at: location)
      }
    }
    return notes
  }

  private var comments: [String] {
    [
      "# Imported from Squid. `everyone` is every user of the gateway, and names are as Squid had them: an `except`",
      "# keeps out only those whom the gateway knows by that name or in that group.",
    ] + (notes.isEmpty ? [] : ["# Not carried over, or only in part:"] + notes.map { "#   \($0.text)" })
  }

  private static let suggestionHeading = [
    "",
    "# A suggestion in place of `servers` and `deny` above. IT OPENS MORE THAN SQUID DID, so read it before you use it.",
    "# It has a group for each set of client addresses, and passes over the other limits that can't be carried over.",
  ]

  private func lines(of rules: ImportedRules, keeping keptDenials: [String]) -> [String] {
    let denials = (keptDenials + rules.deny.map(\.description.quoted)).uniqued(by: \.self)
    return (rules.servers.isEmpty ? ["servers: []"] : ["servers:"] + rules.servers.flatMap(lines))
      + (denials.isEmpty ? [] : ["deny:"] + denials.map { "  - \($0)" })
  }

  private func lines(of entry: ImportedRules.Entry) -> [String] {
    let ports = entry.ports.map { $0.count == 1 ? "\($0.lowerBound)" : "\($0.lowerBound)-\($0.upperBound)" }
    var lines = ["  - host: \(entry.host.description.quoted)"]
    if !ports.isEmpty { lines += Self.list("ports", ports) }
    if let kind = entry.onlyKind { lines.append("    only: \(kind.rawValue)") }
    lines += Self.list("allow", entry.allow.map { $0 == "everyone" ? $0 : $0.quoted })
    if !entry.except.isEmpty { lines += Self.list("except", entry.except.map(\.quoted)) }
    if !entry.networks.isEmpty { lines += Self.list("networks", entry.networks.map(\.description.quoted)) }
    if let parent = entry.parent.map({ squid.parents[$0] }) {
      let reminder = parent.needsCredentials ? "  # add credentials_file: parent.credentials" : ""
      lines.append("    via: {url: \(parent.url.quoted)}\(reminder)")
    }
    return lines
  }

  /// Returns a key of an entry with a list in brackets, on as many lines as it needs.
  private static func list(_ key: String, _ items: [String]) -> [String] {
    var lines = ["    \(key): ["]
    for (index, item) in items.enumerated() {
      if index > 0 {
        let fits = lines[lines.count - 1].utf8.count + item.utf8.count + 3 <= lineWidth
        lines[lines.count - 1] += fits ? ", " : ","
        if !fits { lines.append("      ") }
      }
      lines[lines.count - 1] += item
    }
    lines[lines.count - 1] += "]"
    return lines
  }

  private func dnsLines(keeping base: ConfigurationText) -> [String] {
    let dns = squid.dns
    var settings = Dictionary(base.entries(of: "dns")) { first, _ in first }
    let servers = dns.servers.map { SocketAddress($0, port: 53).description.quoted }
    if !servers.isEmpty { settings["servers"] = "[\(servers.joined(separator: ", "))]" }
    if let domain = dns.searchDomain { settings["search"] = "[\(domain.quoted)]" }
    settings["hosts"] = nil
    let kept = base.entries(of: "dns", "hosts").filter { dns.hosts[Host($0.0)?.description ?? ""] == nil }
    let hosts = kept + dns.hosts.map { ($0.key, $0.value.description.quoted) }.sorted { $0.0 < $1.0 }
    let lines =
      settings.sorted { $0.key < $1.key }.map { "  \($0.key.printable): \($0.value)" }
      + (hosts.isEmpty ? [] : ["  hosts:"] + hosts.map { "    \($0.0.quoted): \($0.1)" })
    return lines.isEmpty ? [] : ["dns:"] + lines
  }
}
