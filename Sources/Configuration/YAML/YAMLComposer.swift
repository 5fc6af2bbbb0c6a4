/// The composer, which builds a document's tree from the parser's events. Size and depth are counted as if every alias
/// were written out, so a few lines can't stand for more than a reader can walk.
struct YAMLComposer: ~Copyable {
  private static let maxDepth = 32
  private static let maxValues = 10_000_000
  /// The number of bytes for which a long scalar counts as one more value.
  private static let bytesPerValue = 64

  /// A node that has an anchor, with the size and height that each alias of it adds.
  private struct Anchor {
    let content: YAMLNode.Content
    let isQuoted: Bool
    let valueCount: Int
    let height: Int
  }

  private let parser: YAMLParser
  private var anchors: [String: Anchor] = [:]
  private var valueCount = 0
  /// The greatest depth reached within the node being built.
  private var deepest = 0

  private init(_ text: [UInt8]) {
    parser = YAMLParser(text)
  }

  /// Parses the one document in `text`. Empty documents, as a stray `---` makes, are skipped.
  static func document(in text: [UInt8]) throws(Diagnostic) -> YAMLNode {
    var composer = YAMLComposer(text)
    var document: YAMLNode?
    while let node = try composer.node(from: composer.parser.next(), depth: 0) {
      if case .null = node.content { continue }
      guard document == nil else {
        throw Diagnostic(line: node.line, problem: "a second YAML document starts here", fix: "remove the --- above it")
      }
      document = node
    }
    return document ?? YAMLNode(content: .null, line: 1)
  }

  /// Builds the node that starts with `event`. Returns nil if the event ends a collection or the stream.
  private mutating func node(from event: YAMLParser.Event, depth: Int) throws(Diagnostic) -> YAMLNode? {
    if let tag = event.tag, !tag.hasPrefix("tag:yaml.org,2002:") {
      throw Diagnostic(
        line: event.line, problem: "YAML reads \(tag.excerpt) as a tag, and none is supported",
        fix: "put a value that starts with ! in quotes")
    }
    let countBefore = valueCount
    let deepestBefore = deepest
    deepest = 0
    defer { deepest = max(deepest, deepestBefore) }
    guard let content = try content(from: event, depth: depth) else { return nil }
    let isQuoted =
      switch event.kind {
      case .scalar(_, let isPlain): !isPlain
      case .alias(let name): anchors[name]?.isQuoted ?? false
      default: false
      }
    if let anchor = event.anchor {
      anchors[anchor] = Anchor(
        content: content, isQuoted: isQuoted, valueCount: valueCount - countBefore, height: deepest - depth)
    }
    return YAMLNode(content: content, line: event.line, isQuoted: isQuoted)
  }

  private mutating func content(from event: YAMLParser.Event, depth: Int) throws(Diagnostic) -> YAMLNode.Content? {
    switch event.kind {
    case .scalar(let text, let isPlain):
      try count(values: 1 + text.utf8.count / Self.bytesPerValue, depth: depth, line: event.line)
      return isPlain && Self.isNull(text) ? .null : .scalar(text)
    case .alias(let name):
      guard let anchor = anchors[name] else {
        throw Diagnostic(
          line: event.line, problem: "the alias *\(name) has no anchor before it",
          fix: "mark an earlier value with &\(name), or \(YAMLParser.wildcardFix)")
      }
      try count(values: anchor.valueCount, depth: depth + anchor.height, line: event.line)
      return anchor.content
    case .sequenceStart:
      try count(values: 1, depth: depth, line: event.line)
      var items: [YAMLNode] = []
      while let item = try node(from: parser.next(), depth: depth + 1) { items.append(item) }
      return .sequence(items)
    case .mappingStart:
      try count(values: 1, depth: depth, line: event.line)
      return try .mapping(entries(depth: depth + 1))
    case .collectionEnd, .streamEnd:
      return nil
    }
  }

  private mutating func entries(depth: Int) throws(Diagnostic) -> [YAMLNode.Entry] {
    var mapping = YAMLMapping()
    while case let keyEvent = try parser.next(), let key = try node(from: keyEvent, depth: depth),
      let value = try node(from: parser.next(), depth: depth)
    {
      if case .scalar("<<", isPlain: true) = keyEvent.kind {
        try mapping.merge(value)
      } else {
        try mapping.add(value, for: key)
      }
    }
    return mapping.entries
  }

  private mutating func count(values: Int, depth: Int, line: Int) throws(Diagnostic) {
    valueCount += values
    deepest = max(deepest, depth)
    guard depth <= Self.maxDepth else {
      throw Diagnostic(
        line: line, problem: "values are nested more than \(Self.maxDepth) deep",
        fix: "look for unclosed brackets")
    }
    guard valueCount <= Self.maxValues else {
      throw Diagnostic(
        line: line, problem: "with its aliases written out, the file has more than \(Self.maxValues) values",
        fix: "name a group in place of a long list that is repeated")
    }
  }

  private static func isNull(_ text: String) -> Bool {
    switch text {
    case "", "~", "null", "Null", "NULL": true
    default: false
    }
  }
}
