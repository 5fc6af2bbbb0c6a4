/// The "did you mean" hint for a word that is not among the known ones.
package enum SpellingHint {
  /// Names the nearest known word, or all of them where none is near.
  package static func advice(for word: String, among known: [String]) -> String {
    let typed = Array(word.lowercased().utf8.prefix(64))
    let nearest = known.map { (word: $0, edits: editDistance(from: typed, to: Array($0.lowercased().utf8))) }
      .min { $0.edits < $1.edits }
    if let nearest, nearest.edits <= max(1, typed.count / 3) { return "did you mean \(nearest.word.quoted)?" }
    return "use \(known.count > 1 ? "one of " : "")\(known.joined(separator: ", "))"
  }

  /// Returns the optimal string alignment distance, in which swapping two neighbours is one edit.
  private static func editDistance(from typed: [UInt8], to meant: [UInt8]) -> Int {
    var table = (0...typed.count).map { row in (0...meant.count).map { row + $0 } }
    for row in typed.indices {
      for column in meant.indices {
        let replacing = table[row][column] + (typed[row] == meant[column] ? 0 : 1)
        var best = min(replacing, table[row][column + 1] + 1, table[row + 1][column] + 1)
        if row > 0, column > 0, typed[row] == meant[column - 1], typed[row - 1] == meant[column] {
          best = min(best, table[row - 1][column - 1] + 1)
        }
        table[row + 1][column + 1] = best
      }
    }
    return table[typed.count][meant.count]
  }
}
