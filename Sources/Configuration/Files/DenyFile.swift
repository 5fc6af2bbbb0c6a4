import SallyportPolicy
import SallyportWire

extension LoadContext {
  /// Reads a list in the forms that block lists are published in: plain hosts, Squid's `dstdomain`, or hosts(5).
  func deniedHosts(in file: Setting) throws(Diagnostic) -> [HostPattern] {
    let path = try path(namedBy: file)
    let contents = try contents(ofFileNamedBy: file)
    guard !contents.contains(0) else {
      throw Diagnostic(file: path, line: nil, problem: "this is not UTF-8 text", fix: "unpack it, or save it as UTF-8")
    }
    var list = DenyList()
    do {
      for (index, line) in String(decoding: contents, as: UTF8.self).lines.enumerated() {
        try list.add(line, number: index + 1)
      }
    } catch {
      throw Diagnostic(file: path, line: error.line, problem: error.problem, fix: error.fix)
    }
    if let first = list.skippedLines.first {
      let examples = list.skippedLines.prefix(5).map { "line \($0.number): \($0.word.excerpt)" }.joined(separator: ", ")
      warn(
        Diagnostic(
          file: path, line: first.number,
          problem: "\(list.skippedLines.count) \(list.skippedLines.count == 1 ? "line" : "lines") in the hosts format "
            + "had something other than a name after the address, which is skipped (\(examples))",
          fix:
            "give an address, a range or a wildcard a line of its own, and write an international name in its xn-- form"
        ))
    }
    if list.patterns.isEmpty {
      warn(file.diagnostic("\(path.quoted) lists no host", fix: "check that it was written whole"))
    }
    return list.patterns
  }
}

/// The host patterns of one block list, collected line by line.
private struct DenyList {
  /// The names that a hosts file gives the machine itself, ahead of the names that it blocks.
  private static let localNames: Set<String> = [
    "localhost", "localhost.localdomain", "localhost4", "localhost4.localdomain4", "localhost6",
    "localhost6.localdomain6", "local", "broadcasthost", "ip6-localhost", "ip6-loopback", "ip6-localnet",
    "ip6-mcastprefix", "ip6-allnodes", "ip6-allrouters", "ip6-allhosts",
  ]

  private(set) var patterns: [HostPattern] = []
  /// The lines in the hosts format that list something other than names. Published lists have a few, and the operator
  /// can't correct those at each download.
  private(set) var skippedLines: [(number: Int, word: String)] = []

  mutating func add(_ line: Substring, number: Int) throws(Diagnostic) {
    let words = line.utf8.prefix { $0 != UInt8(ascii: "#") }.split(whereSeparator: \.isBlank)
      .map { String(Substring($0)) }
    guard let first = words.first else { return }
    if words.count == 1 { return try add(host: first, line: number) }
    // macOS writes a zone, as in `fe80::1%lo0 localhost`.
    guard IPAddress(String(first.prefix { $0 != "%" })) != nil else {
      throw Diagnostic(
        line: number, problem: "\(words.joined(separator: " ").excerpt) is more than one host",
        fix: "give each host a line of its own, and start a comment with #")
    }
    for word in words.dropFirst() { add(hostsFileName: word, line: number) }
  }

  private mutating func add(host word: String, line: Int) throws(Diagnostic) {
    if word.hasPrefix("."), case .name(let name) = Host(String(word.dropFirst())) {
      patterns += [.exact(.name(name)), .below(name)]
    } else {
      patterns.append(try Setting(name: "", line: line, content: .scalar(word)).hostPattern())
    }
  }

  private mutating func add(hostsFileName word: String, line: Int) {
    switch Host(word) {
    case .name(let name): if !Self.localNames.contains(name) { patterns.append(.exact(.name(name))) }
    // Published lists open with `0.0.0.0 0.0.0.0`.
    case .address(let address) where address.scope == .unspecified: break
    case .address, nil: if skippedLines.last?.number != line { skippedLines.append((line, word)) }
    }
  }
}
