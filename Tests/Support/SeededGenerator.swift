/// A seeded random generator (SplitMix64), so that a failing property test fails again.
package struct SeededGenerator: RandomNumberGenerator {
  private var state: UInt64

  package init(seed: Int) {
    state = UInt64(seed)
  }

  package mutating func next() -> UInt64 {
    state &+= 0x9E37_79B9_7F4A_7C15
    var mixed = (state ^ state >> 30) &* 0xBF58_476D_1CE4_E5B9
    mixed = (mixed ^ mixed >> 27) &* 0x94D0_49BB_1331_11EB
    return mixed ^ mixed >> 31
  }

  package mutating func number(_ range: ClosedRange<Int>) -> Int {
    Int.random(in: range, using: &self)
  }

  package mutating func bytes(_ count: ClosedRange<Int>, from alphabet: [UInt8] = Array(0...255)) -> [UInt8] {
    (0..<number(count)).map { _ in alphabet[number(0...alphabet.count - 1)] }
  }

  /// Returns `bytes` in pieces of random length, none empty.
  package mutating func split(_ bytes: [UInt8]) -> [[UInt8]] {
    let longest = [1, 7, 300][number(0...2)]
    var rest = bytes[...]
    var pieces = [[UInt8]]()
    while !rest.isEmpty {
      pieces.append(Array(rest.prefix(number(1...longest))))
      rest = rest.dropFirst(pieces[pieces.count - 1].count)
    }
    return pieces
  }

  /// Returns `bytes` with a few of them replaced, added or removed, mostly by those that mean something to a parser.
  package mutating func mutate(_ bytes: [UInt8], favouring alphabet: [UInt8]) -> [UInt8] {
    var result = bytes
    for _ in 0..<number(1...3) where !result.isEmpty {
      let start = number(0...result.count - 1)
      let replacement = number(0...3) == 0 ? self.bytes(0...2) : self.bytes(0...2, from: alphabet)
      result.replaceSubrange(start..<start + number(0...1), with: replacement)
    }
    return result
  }
}
