/// A version such as `2.10` or `3.0.1-beta`. Numbers compare as numbers, and `1.0` is `1.0.0`.
package struct Version: Hashable, Comparable, Sendable {
  private let numbers: [Int]
  /// What follows a dash, which comes before the release itself.
  private let prerelease: String?

  package init?(_ text: String) {
    let parts = text.prefix { $0 != "+" }.split(separator: "-", maxSplits: 1, omittingEmptySubsequences: false)
    let words = parts[0].drop { $0 == "v" }.split(separator: ".", omittingEmptySubsequences: false)
    var numbers = words.compactMap { Int($0) }
    guard numbers.count == words.count else { return nil }
    while numbers.last == 0 { numbers.removeLast() }
    self.numbers = numbers
    prerelease = parts.dropFirst().first.map(String.init)
  }

  package static func < (left: Version, right: Version) -> Bool {
    guard left.numbers == right.numbers else { return left.numbers.lexicographicallyPrecedes(right.numbers) }
    guard let mine = left.prerelease else { return false }
    guard let theirs = right.prerelease else { return true }
    return mine.split(separator: ".").lexicographicallyPrecedes(theirs.split(separator: ".")) { mine, theirs in
      (Int(mine) ?? .max, mine) < (Int(theirs) ?? .max, theirs)
    }
  }
}

/// Which versions of an app, or of the client library, may be used.
package struct VersionPolicy: Sendable {
  /// Nil for all.
  package var allowed: Set<Version>?
  package var disallowed: Set<Version> = []
  package var minimum: Version?
  package var updateURL: String?

  package init() {}

  /// One that is missing or can't be read passes only where nothing is demanded.
  package func admits(_ text: String?) -> Bool {
    guard let version = text.flatMap(Version.init) else { return allowed == nil && minimum == nil }
    return allowed?.contains(version) != false && !disallowed.contains(version) && version >= minimum ?? version
  }
}
