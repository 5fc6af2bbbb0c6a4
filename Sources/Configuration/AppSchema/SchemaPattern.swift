/// A schema's `pattern`: a regular expression as JavaScript writes it, without backreferences and lookbehind.
///
/// Swift's `Regex` backtracks and can't be stopped. On a usual pattern such as `^([a-z]+\.?)+$`, one wrong value would
/// keep a thread of the gateway busy for ever. This one follows all ways to match at once, as a set of positions.
struct SchemaPattern {
  indirect enum Node {
    /// One character whose code point is in the ranges.
    case character([ClosedRange<UInt32>])
    case start, end
    case sequence([Node])
    case alternatives([Node])
    case repetition(Node, ClosedRange<Int>)
    case lookahead(Node, isNegated: Bool)
  }

  let source: String
  private let root: Node

  init(setting: Setting) throws(Diagnostic) {
    source = try setting.text()
    do { root = try PatternParser.parse(source) } catch {
      throw setting.invalid("a pattern that is supported", fix: error.fix)
    }
  }

  /// Whether any part of the text matches.
  func occurs(in text: String, budget: inout SchemaBudget) throws(SchemaLimitError) -> Bool {
    let text = text.unicodeScalars.map(\.value)
    return try !root.ends(from: Set(0...text.count), in: text, budget: &budget).isEmpty
  }
}

extension SchemaPattern.Node {
  /// Returns each position at which a match of this node ends, if it begins at one of `starts`.
  fileprivate func ends(from starts: Set<Int>, in text: [UInt32], budget: inout SchemaBudget)
    throws(SchemaLimitError) -> Set<Int>
  {
    guard !starts.isEmpty else { return [] }
    try budget.spend(starts.count)
    switch self {
    case .character(let ranges):
      return Set(starts.filter { at in at < text.count && ranges.contains { $0.contains(text[at]) } }.map { $0 + 1 })
    case .start:
      return starts.intersection([0])
    case .end:
      return starts.intersection([text.count])
    case .sequence(let nodes):
      var positions = starts
      for node in nodes where !positions.isEmpty {
        positions = try node.ends(from: positions, in: text, budget: &budget)
      }
      return positions
    case .alternatives(let nodes):
      var positions: Set<Int> = []
      for node in nodes { positions.formUnion(try node.ends(from: starts, in: text, budget: &budget)) }
      return positions
    case .repetition(let node, let counts):
      return try node.ends(ofRepeats: counts, from: starts, in: text, budget: &budget)
    case .lookahead(let node, let isNegated):
      var positions: Set<Int> = []
      for start in starts where try node.ends(from: [start], in: text, budget: &budget).isEmpty == isNegated {
        positions.insert(start)
      }
      return positions
    }
  }

  private func ends(
    ofRepeats counts: ClosedRange<Int>, from starts: Set<Int>, in text: [UInt32], budget: inout SchemaBudget
  )
    throws(SchemaLimitError) -> Set<Int>
  {
    var latest = starts
    for _ in 0..<counts.lowerBound {
      latest = try ends(from: latest, in: text, budget: &budget)
      if latest.isEmpty { return [] }
    }
    var all = latest
    for _ in counts.lowerBound..<counts.upperBound {
      // A position that fewer repeats have reached leads nowhere new.
      latest = try ends(from: latest, in: text, budget: &budget).filter { all.insert($0).inserted }
      if latest.isEmpty { break }
    }
    return all
  }
}
