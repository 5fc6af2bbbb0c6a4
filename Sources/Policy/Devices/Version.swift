/// A version such as `2.10` or `3.0.1-beta`. Numbers compare as numbers, and `1.0` is `1.0.0`.
package struct Version: Hashable, Comparable, Sendable {
  private let numbers: [Int]
  /// The part after a dash. A version with one sorts before the release itself.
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
  /// The only versions that may be used, or nil for no such list.
  package var allowed: Set<Version>?
  package var disallowed: Set<Version> = []
  package var minimum: Version?
  package var updateURL: String?

  package init() {}

  /// Whether a version may be used. One that is missing or can't be parsed passes only without `allowed` and `minimum`.
  package func admits(_ text: String?) -> Bool {
    guard let version = text.flatMap(Version.init) else { return allowed == nil && minimum == nil }
    if let allowed, !allowed.contains(version) { return false }
    if let minimum, version < minimum { return false }
    return !disallowed.contains(version)
  }
}
