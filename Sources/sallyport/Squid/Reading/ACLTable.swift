import SallyportConfiguration
import SallyportPolicy

/// The ACLs of a squid.conf, and those that Squid has built in.
struct ACLTable {
  private static let subjects: [String: ACL.Subject] = [
    "dstdomain": .domain, "dst": .address, "port": .port, "method": .kind, "proto": .kind, "proxy_auth": .user,
    "external": .group, "any-of": .combination, "all-of": .combination, "src": .source, "srcdomain": .source,
    "srcdom_regex": .source, "arp": .source, "eui64": .source, "time": .time,
  ]
  /// The most terms that a combination may have, with those of the combinations in it.
  private static let maxCombinedTerms = 1000

  var acls: [ACL] = []
  /// The helpers of `external_acl_type` that test groups, by name.
  var groupHelpers: [String: GroupHelper] = [:]
  /// Whether Squid turns every user's name into lower case before it compares it.
  private let lowersUserNames: Bool
  /// The positions by name, in lower case, since Squid ignores the case.
  private var positionsByName: [String: Int] = [:]

  init(lowersUserNames: Bool) {
    self.lowersUserNames = lowersUserNames
    define(ACL(name: "all", type: "src", subject: .other, fallback: .yes))
    // It matches the URLs of Squid's own pages, which the gateway does not have.
    define(ACL(name: "manager", type: "url_regex", subject: .other))
    define(ACL(name: "localhost", type: "src", subject: .source, fallback: .maybe))
    define(ACL(name: "CONNECT", type: "method", subject: .kind, kinds: [.tunnels: .yes]))
    let destinations = [
      ("to_localhost", ["127.0.0.0/8", "0.0.0.0", "::1", "::"]), ("to_linklocal", ["169.254.0.0/16", "fe80::/10"]),
    ]
    for (name, values) in destinations {
      var acl = ACL(name: name, type: "dst", subject: .address)
      for value in values { _ = acl.add(value, .yes) }
      define(acl)
    }
  }

  /// Returns the term for a word such as `!Safe_ports`. An ACL that is not defined may match anything.
  mutating func term(_ word: String) -> ACL.Term {
    let name = String(word.trimmingPrefix("!"))
    let acl = positionsByName[name.lowercased()] ?? addUnknown(named: name)
    return ACL.Term(acl: acl, isNegated: word.hasPrefix("!"))
  }

  /// Adds an ACL that may match anything, and that no later line can name.
  mutating func addUnknown(named name: String) -> Int {
    acls.append(ACL(name: name, type: "", subject: .other, fallback: .maybe))
    return acls.count - 1
  }

  /// Reads an `acl` line, and returns the reasons for which it is not carried over as it is.
  mutating func add(_ directive: SquidDirective) -> [String] {
    let words = directive.words
    guard words.count >= 2 else { return ["it lacks a name or a type"] }
    let type = words[1]
    let known = positionsByName[words[0].lowercased()]
    let position = known ?? define(ACL(name: words[0], type: type, subject: Self.subjects[type] ?? .other))
    // Files from the time before Squid had these two built in define them.
    guard words[0].lowercased() != "all", !Self.isUsualManager(words) else { return [] }
    guard acls[position].type == type else { return [acls[position].giveUp("the name has another type already")] }

    var arguments = directive.arguments.dropFirst(2)
    var options: Set<String> = []
    while case .value(let word) = arguments.first, ["-i", "+i", "-n", "--"].contains(word), !options.contains("--") {
      options.insert(word)
      arguments = arguments.dropFirst()
    }
    let usesDNS = Truth(!options.contains("-n"))
    acls[position].usesDNS = known == nil || acls[position].usesDNS == usesDNS ? usesDNS : .maybe

    switch acls[position].subject {
    case .source where type == "src" && words.dropFirst(2).contains(where: AddressSet.wordsForAll.contains):
      acls[position].fallback = .yes
      return []
    case .source: return [acls[position].giveUp("a rule goes by who the client is, and not by where it is")]
    case .time, .other: return [acls[position].giveUp("a rule has no such condition")]
    case .combination: return combine(words.dropFirst(2), into: position)
    case .group: return addGroups(arguments, of: directive, to: position)
    case .user where words.dropFirst(2).first == "REQUIRED":
      acls[position].fallback = .yes
      return []
    case .user, .domain, .address, .port, .kind:
      return addValues(arguments, of: directive, to: position, ignoresCase: options.contains("-i"))
    }
  }

  /// Whether the words of an `acl` line define `manager` as Squid's own pages, and nothing more.
  private static func isUsualManager(_ words: [String]) -> Bool {
    let usual: Set = [
      "proto", "cache_object", "url_regex", "-i", "+i", "^cache_object://", "^https?://[^/]+/squid-internal-mgr/",
    ]
    return words[0].lowercased() == "manager" && words.dropFirst().allSatisfy(usual.contains)
  }

  /// Settles what depends on all the lines of several ACLs. It is called after the last directive.
  mutating func finish() {
    var sizes: [Int] = []
    for position in acls.indices {
      let terms = acls[position].alternatives.joined()
      let size = terms.reduce(1) { $0 + sizes[$1.acl] }
      sizes.append(size > Self.maxCombinedTerms ? 1 : size)
      guard size > Self.maxCombinedTerms else { continue }
      acls[position].alternatives = []
      acls[position].fallback = .maybe
    }
  }

  /// Returns the positions of the ACLs that these terms use, with those inside combinations.
  func positions(in terms: [ACL.Term]) -> [Int] {
    terms.flatMap { [$0.acl] + positions(in: Array(acls[$0.acl].alternatives.joined())) }
  }

  func acls(in terms: [ACL.Term]) -> [ACL] {
    positions(in: terms).map { acls[$0] }
  }

  @discardableResult private mutating func define(_ acl: ACL) -> Int {
    positionsByName[acl.name.lowercased()] = acls.count
    acls.append(acl)
    return acls.count - 1
  }

  private mutating func combine(_ words: ArraySlice<String>, into position: Int) -> [String] {
    let terms = words.map { term($0) }
    // One that names only earlier ACLs can't be a part of itself.
    guard !terms.isEmpty, terms.allSatisfy({ $0.acl < position }) else {
      return [acls[position].giveUp("it must name ACLs that come before it")]
    }
    acls[position].alternatives += acls[position].type == "all-of" ? [terms] : terms.map { [$0] }
    return []
  }

  private mutating func addGroups(
    _ arguments: ArraySlice<SquidDirective.Argument>, of directive: SquidDirective, to position: Int
  ) -> [String] {
    guard case .value(let name) = arguments.first, let helper = groupHelpers[name] else {
      return [acls[position].giveUp("its helper is not known to test the user's groups")]
    }
    let groups = helper.groups.map(SquidDirective.Argument.value) + (helper.takesGroups ? arguments.dropFirst() : [])
    guard !groups.isEmpty else { return [acls[position].giveUp("it names no group")] }
    return addValues(groups[...], of: directive, to: position, ignoresCase: false)
  }

  private mutating func addValues(
    _ arguments: ArraySlice<SquidDirective.Argument>, of directive: SquidDirective, to position: Int, ignoresCase: Bool
  ) -> [String] {
    var reasons: Set<String> = []
    var values: [(text: String, truth: Truth, place: (path: String, number: Int)?)] = []
    var placesByReason: [String: [(path: String, number: Int)]] = [:]
    for argument in arguments {
      switch argument {
      case .value(let text): values.append((text, .yes, nil))
      case .file(let name):
        let path = SquidFile.path(name, namedBy: directive)
        do {
          let file = try SquidFile(at: path)
          // A whole line is one value, even if it has spaces.
          values += file.wordsByLine.enumerated().map { index, words in
            (words.joined(separator: " "), index == 0 && file.hasByteOrderMark ? .maybe : .yes, (path, index + 1))
          }
          if file.hasByteOrderMark {
            reasons.insert("\(path.quoted) starts with a byte order mark, so Squid never matches its first value")
          }
        } catch {
          reasons.insert(acls[position].giveUp("cannot read \(path.quoted): \(error.reason)"))
        }
      }
    }
    for (text, truth, place) in values {
      let isUser = acls[position].subject == .user
      if isUser, text == "REQUIRED" {
        reasons.insert(acls[position].giveUp("Squid may take REQUIRED for a name unless it comes first"))
        continue
      }
      // `allow` compares a token's user exactly, and most names are in lower case.
      if isUser, ignoresCase { _ = acls[position].add(text.lowercased(), truth) }
      let isMissed = isUser && lowersUserNames && !ignoresCase && text != text.lowercased()
      if isMissed { reasons.insert("Squid has users' names in lower case, so one with capitals is only ever kept out") }
      guard let reason = acls[position].add(text, isMissed ? .maybe : truth) else { continue }
      if let place { placesByReason[reason, default: []].append(place) } else { reasons.insert(reason) }
    }
    for (reason, places) in placesByReason {
      let others = places.count > 1 ? ", and \(places.count - 1) more" : ""
      reasons.insert("\(reason) (value \(places[0].number) of \(places[0].path.quoted)\(others))")
    }
    return reasons.sorted()
  }
}
