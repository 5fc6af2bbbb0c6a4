/// A model of the ways in which servers read a path. It shares no code with the gateway's own reading.
package enum PathReadings {
  private typealias Step = @Sendable ([UInt8]) -> [UInt8]

  private static let slash = UInt8(ascii: "/")
  private static let steps: [Step] = [
    decodingOnce, removingDotSegments,
    { $0.map { $0 == UInt8(ascii: "\\") ? slash : $0 } },
    { $0.map { (65...90).contains($0) ? $0 + 32 : $0 } },
    { Array($0.prefix { $0 != 0 && $0 != UInt8(ascii: "?") && $0 != UInt8(ascii: "#") }) },
    { $0.filter { !"\t\r\n".utf8.contains($0) } },
    { joined(segments(of: $0).filter { !$0.isEmpty }) },
    { joined(segments(of: $0).map { $0.prefix { $0 != UInt8(ascii: ";") } }) },
    { joined(segments(of: $0).map { ArraySlice($0.reversed().drop { ". ".utf8.contains($0) }.reversed()) }) },
  ]

  /// Returns what up to `depth` of the steps, in any order, make of a path without its query.
  package static func all(of target: [UInt8], depth: Int = 4) -> Set<[UInt8]> {
    var readings: Set<[UInt8]> = [Array(target.prefix { $0 != UInt8(ascii: "?") })]
    for _ in 0..<depth { readings.formUnion(readings.flatMap { path in steps.map { $0(path) } }) }
    return readings
  }

  package static func isPath(_ path: [UInt8], under prefix: String) -> Bool {
    (path + [slash]).starts(with: "\(prefix)/".utf8)
  }

  private static func segments(of path: [UInt8]) -> [ArraySlice<UInt8>] {
    Array(path.split(separator: slash, omittingEmptySubsequences: false).dropFirst())
  }

  private static func joined(_ segments: [ArraySlice<UInt8>]) -> [UInt8] {
    segments.flatMap { [slash] + $0 }
  }

  private static func decodingOnce(_ path: [UInt8]) -> [UInt8] {
    var rest = path[...]
    var decoded: [UInt8] = []
    while let byte = rest.popFirst() {
      let digits = String(decoding: rest.prefix(2), as: UTF8.self)
      if byte == UInt8(ascii: "%"), digits.count == 2, digits.allSatisfy(\.isHexDigit),
        let value = UInt8(digits, radix: 16)
      {
        decoded.append(value)
        rest.removeFirst(2)
      } else {
        decoded.append(byte)
      }
    }
    return decoded
  }

  private static func removingDotSegments(_ path: [UInt8]) -> [UInt8] {
    var kept: [ArraySlice<UInt8>] = []
    for segment in segments(of: path) where !segment.elementsEqual(".".utf8) {
      if segment.elementsEqual("..".utf8) { _ = kept.popLast() } else { kept.append(segment) }
    }
    return joined(kept)
  }
}
