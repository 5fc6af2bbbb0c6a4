import SallyportConfiguration
import SallyportPolicy
import SallyportWire

/// What a squid.conf says about who may reach what, and by which way.
struct SquidConfiguration {
  /// A `cache_peer` of the type `parent`.
  struct Parent {
    let name: String
    let url: String
    let needsCredentials: Bool
    var access = SquidAccessList(allowsOtherwise: true)
  }

  /// A list that a request must pass beside `http_access`.
  struct Filter {
    var list = SquidAccessList(allowsOtherwise: true)
    /// The answer with which a request passes. It is `deny` for a list that hands requests to another program.
    var passesIfAllowed = true
    /// The one kind that it holds for, or nil for both.
    var kind: Rule.Kind?
  }

  private static let maxAccessLines = 5000
  private static let mayRefuseAnything = "it may refuse any request, so nothing is opened"

  var table: ACLTable
  var httpAccess = SquidAccessList(allowsOtherwise: false)
  /// The filters, by the directive or the service that they belong to.
  var filters: [String: Filter] = [:]
  /// Whether a directive that can't be judged may refuse any request.
  var mayRefuseAll = false
  private(set) var alwaysDirect = SquidAccessList(allowsOtherwise: false)
  private(set) var neverDirect = SquidAccessList(allowsOtherwise: false)
  private(set) var parents: [Parent] = []
  private(set) var dns = SquidDNS()
  var notes = ImportNotes()

  private let directiveNames: Set<String>
  private var accessLineCount = 0

  init(path: String) throws(CommandFailure) {
    let reader = try SquidReader(path: path)
    let directives = reader.directives
    directiveNames = Set(directives.map(\.name))
    guard !reader.missingIncludes.isEmpty || directiveNames.contains(where: SquidDirective.isKnown) else {
      throw .cannotImport(path, "it has no directive of Squid's, such as http_access")
    }
    let authentication = directives.filter { $0.name == "auth_param" }.map(\.words)
    table = ACLTable(
      lowersUserNames: !authentication.isEmpty && authentication.allSatisfy { $0.first == "basic" }
        && !authentication.contains(["basic", "casesensitive", "on"]))

    for directive in directives { add(directive) }
    guard accessLineCount <= Self.maxAccessLines else {
      throw .cannotImport(path, "it has more than \(Self.maxAccessLines) lines that allow or deny")
    }
    table.finish()
    dns.finish(noting: &notes)
    for (location, reason) in reader.missingIncludes { refuseAll(at: location, because: reason) }
    for directive in reader.conditionalDirectives {
      notes.add("its `if` depends on the running Squid", at: directive.location)
      if SquidDirective.affectsAccess(directive.name) { refuseAll(at: directive.location) }
    }
    let ports = directives.filter { $0.name == "http_port" || $0.name == "https_port" }
    if let port = ports.first, ports.allSatisfy({ $0.words.contains("accel") }) {
      mayRefuseAll = true
      notes.add("this Squid is only a reverse proxy, so nothing is opened; see `publish`", at: port.location)
    }
    noteInexpressibleLines()
  }

  private mutating func add(_ directive: SquidDirective) {
    let words = directive.words[...]
    let location = directive.location
    switch directive.name {
    case "acl":
      for reason in table.add(directive) { notes.add(reason, at: location) }
    case "external_acl_type":
      let helper = GroupHelper(words.dropFirst())
      table.groupHelpers[words.first ?? ""] = helper
      let advice = "its groups are kept by name; the gateway gets their members from `directory` or `groups`"
      notes.add(helper == nil ? "the gateway runs no helpers" : advice, at: location)
    case "http_access": httpAccess.append(line(words, at: location))
    case "always_direct": alwaysDirect.append(line(words, at: location))
    case "never_direct": neverDirect.append(line(words, at: location))
    case "cache_peer": addParent(words, at: location)
    case "cache_peer_access":
      let line = line(words.dropFirst(), at: location)
      guard let index = parents.firstIndex(where: { $0.name == words.first?.lowercased() }) else {
        return notes.add("its peer is not carried over", at: location)
      }
      parents[index].access.append(line)
    case "dns_nameservers", "append_domain", "hosts_file": dns.add(directive, noting: &notes)
    case _ where SquidDirective.affectsAccess(directive.name): addFilter(directive)
    default: notes.add(SquidDirective.advice(for: directive.name), at: location)
    }
  }

  /// Reads a directive by which Squid may refuse a request that `http_access` allows.
  private mutating func addFilter(_ directive: SquidDirective) {
    let words = directive.words[...]
    let location = directive.location
    let name = directive.name
    let handsOver = "the gateway can't ask another program, which may refuse a request, so what goes there stays closed"
    switch name {
    case "adapted_http_access", "miss_access", "http_reply_access":
      let line = line(words, at: location)
      filters[name, default: Filter(kind: name == "http_reply_access" ? .requests : nil)].list.append(line)
    case "url_rewrite_program", "redirect_program":
      notes.add(handsOver, at: location)
      if !directiveNames.contains("url_rewrite_access") { mayRefuseAll = true }
    case "url_rewrite_access" where directiveNames.isDisjoint(with: ["url_rewrite_program", "redirect_program"]):
      notes.add("it has no effect without url_rewrite_program", at: location)
    case "url_rewrite_access", "adaptation_access", "icap_access":
      let service = name == "url_rewrite_access" ? nil : words.first
      let line = line(words.dropFirst(service == nil ? 0 : 1), at: location)
      filters["\(name) \(service ?? "")", default: Filter(passesIfAllowed: false)].list.append(line)
      notes.add(handsOver, at: location)
    case "ssl_bump" where ["peek", "splice", "none"].contains(words.first):
      notes.add("a tunnel is sealed unless its server has `terminate`", at: location)
    case "ssl_bump":
      let line = line(["deny"] + words.dropFirst(), at: location)
      filters[name, default: Filter(kind: .tunnels)].list.append(line)
      notes.add("Squid may refuse what is inside these tunnels, so they stay closed; see `terminate`", at: location)
    default: refuseAll(at: location, because: "it is not read")
    }
  }

  private mutating func line(_ words: ArraySlice<String>, at location: SquidDirective.Location) -> SquidAccessList.Line
  {
    accessLineCount += 1
    var terms = words.dropFirst().map { table.term($0) }
    // Squid skips such a line. Whether it does or not, a line that may match leaves nothing more open.
    if terms.isEmpty || !["allow", "deny"].contains(words.first) {
      terms.append(ACL.Term(acl: table.addUnknown(named: "a line without allow or deny and an ACL")))
    }
    return SquidAccessList.Line(isAllow: words.first == "allow", terms: terms, location: location)
  }

  /// Reads `host type http-port icp-port options`. No note repeats an option, since `login=` has a password.
  private mutating func addParent(_ words: ArraySlice<String>, at location: SquidDirective.Location) {
    let words = Array(words)
    let options = words.dropFirst(3)
    guard words.count >= 3, words[1] == "parent", !options.contains("originserver"), let host = Host(words[0]),
      let port = UInt16(words[2]), port != 0
    else { return notes.add("only a parent proxy is carried over", at: location) }
    let usesTLS = options.contains { $0.hasPrefix("ssl") || $0.hasPrefix("tls") }
    let name = options.first { $0.hasPrefix("name=") }?.dropFirst("name=".count) ?? words[0][...]
    let parent = Parent(
      name: name.lowercased(), url: "\(usesTLS ? "https" : "http")://\(Endpoint(host, port: port))",
      needsCredentials: options.contains { $0.hasPrefix("login=") })
    if parent.needsCredentials {
      notes.add("its login is not copied; put user:password into the `credentials_file` of `via`", at: location)
    }
    if usesTLS { notes.add("its TLS options are not copied; `upstream.ca` verifies the parent", at: location) }
    if !directiveNames.contains("never_direct") {
      notes.add("without never_direct Squid may go direct, so the gateway does; add `via` to use it", at: location)
    } else if !parents.isEmpty {
      notes.add("an entry has one parent, so this is used only where no earlier one may be", at: location)
    }
    parents.append(parent)
  }

  private mutating func refuseAll(at location: SquidDirective.Location, because reason: String? = nil) {
    mayRefuseAll = true
    if let reason { notes.add(reason, at: location) }
    notes.add(Self.mayRefuseAnything, at: location)
  }

  private mutating func noteInexpressibleLines() {
    let accessLines = httpAccess.lines + filters.values.filter(\.passesIfAllowed).flatMap(\.list.lines)
    let routeLines = alwaysDirect.lines + neverDirect.lines + parents.flatMap(\.access.lines)
    for (lines, isRoute) in [(accessLines, false), (routeLines, true)] {
      for line in lines {
        let acls = table.acls(in: line.terms)
        if isRoute, acls.contains(where: { $0.subject == .address }) {
          notes.add("a name takes one route, whatever its address is", at: line.location)
        }
        if acls.contains(where: { $0.name == "manager" }) {
          notes.add("the gateway has no cache manager; see `admin`", at: line.location)
        }
        let names = acls.filter { !$0.isExpressible }.map { $0.type.isEmpty ? $0.name : "\($0.name) (\($0.type))" }
        guard !names.isEmpty else { continue }
        let effect =
          isRoute
          ? "the gateway goes direct only where Squid surely may"
          : line.isAllow ? "what depends on that is left out" : "that is taken as matching"
        notes.add(
          "a rule can't express \(names.uniqued(by: \.self).joined(separator: ", ")), so \(effect)", at: line.location)
      }
    }
  }
}
