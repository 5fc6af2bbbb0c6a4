import SallyportWire

/// One entry of a rule's `paths`.
package struct PathRule: Equatable, Sendable, CustomStringConvertible {
  /// The prefix as it is written.
  package let prefix: String
  /// The methods to which it applies, in upper case. If it is empty, it applies to all.
  package let methods: Set<String>
  package let audience: Audience
  fileprivate let path: RequestPath

  /// Returns nil unless the prefix is a plain path, which every server reads in one way.
  package init?(prefix: String, methods: Set<String> = [], audience: Audience) {
    guard prefix.hasPrefix("/"), !prefix.contains("//"), !prefix.utf8.contains(where: "?#;*\\".utf8.contains)
    else { return nil }
    // A browser sends a space, and all that is not ASCII, as escapes.
    let sent = prefix.utf8.dropLast(prefix.hasSuffix("/") ? 1 : 0).flatMap { byte in
      byte.isVisible && byte < 0x80 ? [byte] : Array(String(percentEncoding: byte).utf8)
    }
    path = RequestPath(sent.span)
    let segmentCount = sent.count { $0 == UInt8(ascii: "/") }
    guard !path.isOpaque, !path.hasParentSegment, path.words.count >= segmentCount else { return nil }
    self.prefix = prefix
    // HEAD tells all that GET does but the body, and most servers run the same code for both.
    self.methods = methods.contains("GET") ? methods.union(["HEAD"]) : methods
    self.audience = audience
  }

  package var description: String {
    methods.isEmpty ? prefix : "\(methods.sorted().joined(separator: "/")) \(prefix)"
  }

  /// Whether the two have the same prefix in some spelling and share a method, so that neither could decide.
  package func conflicts(with other: PathRule) -> Bool {
    path.words == other.path.words && (methods == other.methods || !methods.isDisjoint(with: other.methods))
  }
}

/// The `paths` of one rule. They narrow its `allow`.
package struct PathRules: Equatable, Sendable {
  /// The entries in the order in which they decide: the longest prefix first, and one with `methods` ahead of one
  /// without.
  package let entries: [PathRule]

  package init(_ entries: [PathRule]) {
    func precedence(_ entry: PathRule) -> (Int, Int, String) {
      (-entry.path.words.count, entry.methods.isEmpty ? 1 : 0, entry.description)
    }
    self.entries = entries.sorted { precedence($0) < precedence($1) }
  }

  /// Returns an entry that keeps the identity from the resource, or nil if none does.
  ///
  /// The request must be allowed under each reading that a server might give it. So every entry that possibly applies
  /// must admit the identity, down to the first that certainly applies.
  func entry(refusing identity: Identity, _ resource: RequestedResource) -> PathRule? {
    guard !resource.isUnknown else { return entries.first { !$0.audience.includes(identity) } }
    for method in resource.methods {
      for path in resource.paths {
        if let entry = entry(refusing: identity, method: method, path: path) { return entry }
      }
    }
    return nil
  }

  private func entry(refusing identity: Identity, method: String, path: RequestPath) -> PathRule? {
    for entry in entries where entry.methods.isEmpty || entry.methods.contains(method) {
      let match = path.match(entry.path)
      guard match != .never else { continue }
      guard entry.audience.includes(identity) else { return entry }
      if match == .certainly { break }
    }
    return nil
  }
}
