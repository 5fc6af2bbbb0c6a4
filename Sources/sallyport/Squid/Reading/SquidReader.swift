import Glibc
import SallyportConfiguration

/// Reads a squid.conf and the files that it includes into one list of directives, as Squid's preprocessor does.
struct SquidReader {
  /// The depth to which Squid follows `include`.
  private static let maxDepth = 16
  private static let maxDirectives = 1_000_000
  private static let maxFiles = 10000
  private static let maxBytes = 256 << 20

  private(set) var directives: [SquidDirective] = []
  /// The directives under an `if` whose condition depends on the running Squid.
  private(set) var conditionalDirectives: [SquidDirective] = []
  /// The `include` directives whose files could not be read, and why.
  private(set) var missingIncludes: [(location: SquidDirective.Location, reason: String)] = []

  private var hasQuotedValues = false
  private var directiveCount = 0
  private var fileCount = 0
  private var byteCount = 0

  init(path: String) throws(CommandFailure) {
    let file: SquidFile
    do { file = try SquidFile(at: path) } catch { throw .cannotImport(path, error.reason) }
    try read(file, at: path, depth: 0)
  }

  private mutating func read(_ file: SquidFile, at path: String, depth: Int) throws(CommandFailure) {
    fileCount += 1
    byteCount += file.byteCount
    guard fileCount <= Self.maxFiles, byteCount <= Self.maxBytes else {
      throw .cannotImport(path, "more than \(Self.maxFiles) files or \(Self.maxBytes >> 20) MiB are included")
    }
    // Whether each open `if` holds for the lines that follow.
    var conditions: [Truth] = []
    for (text, line) in Self.joinedLines(of: file) {
      guard
        let directive = SquidDirective(
          text, hasQuotedValues: hasQuotedValues, order: directiveCount, file: path, line: line)
      else { continue }
      directiveCount += 1
      guard directiveCount <= Self.maxDirectives else {
        throw .cannotImport(path, "there are more than \(Self.maxDirectives) directives")
      }
      switch (directive.name, conditions.last ?? .yes) {
      case ("if", _): conditions.append(Self.truth(of: directive.words))
      case ("else", _), ("endif", _):
        guard let condition = conditions.popLast() else {
          throw .cannotImport(path, "line \(line) has `\(directive.name)` without `if`")
        }
        if directive.name == "else" { conditions.append(condition.negated) }
      // Squid asks only the innermost condition, although its manual suggests otherwise.
      case (_, .no): break
      case _ where conditions.min() ?? .yes != .yes: conditionalDirectives.append(directive)
      case ("include", _): try include(directive, depth: depth + 1)
      case ("configuration_includes_quoted_values", _): hasQuotedValues = directive.words.first == "on"
      default: directives.append(directive)
      }
    }
    guard conditions.isEmpty else { throw .cannotImport(path, "an `if` has no `endif`") }
  }

  /// Returns each logical line, and the number of the line on which it starts. Comments and empty lines may stand
  /// between the parts of one.
  private static func joinedLines(of file: SquidFile) -> [(text: String, line: Int)] {
    var joined: [(text: String, line: Int)] = []
    var text: [UInt8] = []
    var start: Int?
    for (index, line) in file.lines.enumerated() where !line.isEmpty && line.first != UInt8(ascii: "#") {
      let first = start ?? index + 1
      let continues = line.last == UInt8(ascii: "\\")
      text += continues ? line.dropLast() : line
      start = continues ? first : nil
      guard !continues else { continue }
      joined.append((String(decoding: text, as: UTF8.self), first))
      text = []
    }
    if let start { joined.append((String(decoding: text, as: UTF8.self), start)) }
    return joined
  }

  private static func truth(of condition: [String]) -> Truth {
    if condition == ["true"] || condition == ["false"] { return Truth(condition == ["true"]) }
    let sides = condition.joined().split(separator: "=", omittingEmptySubsequences: false).map { Int($0) }
    guard sides.count == 2, let left = sides[0], let right = sides[1] else { return .maybe }
    return Truth(left == right)
  }

  private mutating func include(_ directive: SquidDirective, depth: Int) throws(CommandFailure) {
    guard depth <= Self.maxDepth else {
      throw .cannotImport(directive.location.file, "includes are nested more than \(Self.maxDepth) deep")
    }
    for pattern in directive.words {
      for path in Self.paths(matching: SquidFile.path(pattern, namedBy: directive)) {
        let file: SquidFile
        do { file = try SquidFile(at: path) } catch {
          missingIncludes.append((directive.location, "cannot read \(path.quoted): \(error.reason)"))
          continue
        }
        try read(file, at: path, depth: depth)
      }
    }
  }

  /// Returns the sorted paths that match, or the pattern itself if none does. Squid doesn't start in that case.
  private static func paths(matching pattern: String) -> [String] {
    var found = glob_t()
    defer { globfree(&found) }
    guard glob(pattern, 0, nil, &found) == 0 else { return [pattern] }
    return (0..<Int(found.gl_pathc)).compactMap { index in found.gl_pathv[index].map { String(cString: $0) } }
  }
}

extension CommandFailure {
  static func cannotImport(_ path: String, _ reason: String) -> CommandFailure {
    CommandFailure(status: usageStatus, message: "sallyport: cannot import \(path.quoted): \(reason)")
  }
}
