/// Builds a document's tree from its events. Size and depth are counted as if every alias were written out, so a few
/// lines can't stand for more than a reader can walk.
struct YAMLComposer: ~Copyable {
  private static let deepestNesting = 32
  private static let mostValues = 10_000_000
  /// A long scalar counts as one more value for each so many bytes.
  private static let bytesInValue = 64

  private struct Anchored {
    let content: YAMLNode.Content
    let isQuoted: Bool
    let valueCount: Int
    let height: Int
  }

  private let parser: YAMLParser
  private var anchors: [String: Anchored] = [:]
  private var valueCount = 0
  /// The greatest depth reached within the node being built.
  private var deepest = 0

  private init(_ text: [UInt8]) {
    parser = YAMLParser(text)
  }

  /// Empty documents, as a stray `---` makes, are passed over.
  static func document(in text: [UInt8]) throws(Fault) -> YAMLNode {
    var composer = YAMLComposer(text)
    var document: YAMLNode?
    while let node = try composer.node(from: composer.parser.next(), depth: 0) {
      if case .null = node.content { continue }
      guard document == nil else {
        throw Fault(line: node.line, problem: "a second YAML document starts here", fix: "remove the --- above it")
      }
      document = node
    }
    return document ?? YAMLNode(content: .null, line: 1)
  }

  /// Nil where the event ends a collection or the stream.
  private mutating func node(from event: YAMLParser.Event, depth: Int) throws(Fault) -> YAMLNode? {
    if let tag = event.tag, !tag.hasPrefix("tag:yaml.org,2002:") {
      throw Fault(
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
      anchors[anchor] = Anchored(
        content: content, isQuoted: isQuoted, valueCount: valueCount - countBefore, height: deepest - depth)
    }
    return YAMLNode(content: content, line: event.line, isQuoted: isQuoted)
  }

  private mutating func content(from event: YAMLParser.Event, depth: Int) throws(Fault) -> YAMLNode.Content? {
    switch event.kind {
    case .scalar(let text, let isPlain):
      try count(values: 1 + text.utf8.count / Self.bytesInValue, depth: depth, line: event.line)
      return isPlain && Self.spellsNull(text) ? .null : .scalar(text)
    case .alias(let name):
      guard let anchored = anchors[name] else {
        throw Fault(
          line: event.line, problem: "the alias *\(name) has no anchor before it",
          fix: "mark an earlier value with &\(name), or \(YAMLParser.wildcardFix)")
      }
      try count(values: anchored.valueCount, depth: depth + anchored.height, line: event.line)
      return anchored.content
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

  private mutating func entries(depth: Int) throws(Fault) -> [YAMLNode.Entry] {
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

  private mutating func count(values: Int, depth: Int, line: Int) throws(Fault) {
    valueCount += values
    deepest = max(deepest, depth)
    guard depth <= Self.deepestNesting else {
      throw Fault(
        line: line, problem: "values are nested more than \(Self.deepestNesting) deep",
        fix: "look for unclosed brackets")
    }
    guard valueCount <= Self.mostValues else {
      throw Fault(
        line: line, problem: "with its aliases written out, the file has more than \(Self.mostValues) values",
        fix: "name a group in place of a long list that is repeated")
    }
  }

  private static func spellsNull(_ text: String) -> Bool {
    switch text {
    case "", "~", "null", "Null", "NULL": true
    default: false
    }
  }
}
