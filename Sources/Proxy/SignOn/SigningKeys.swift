package import SallyportCrypto

/// The keys that sign assertions and auth tokens, each with the time from which it signs.
package struct SigningKeys: Sendable {
  /// All the keys, oldest first. Times are in seconds since 1970.
  package let all: [(key: SigningKey, signsFrom: Int)]

  package init(_ all: [(key: SigningKey, signsFrom: Int)]) {
    self.all = all
  }

  /// Returns the key that signs now. The oldest one is used if the clock has been set back.
  package func current(at now: Int) -> SigningKey? {
    (all.last { $0.signsFrom <= now } ?? all.first)?.key
  }
}
