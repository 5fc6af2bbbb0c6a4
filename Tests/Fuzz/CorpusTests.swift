import FoundationEssentials
import Testing

struct CorpusTests {
  /// Reads a target's corpus. A line is one input, with the escapes `\r`, `\n`, `\t`, `\\` and `\xHH`. Empty lines and
  /// comments are skipped.
  static func inputs(of target: FuzzTarget) throws -> [[UInt8]] {
    let file = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "Corpus/\(target).txt")
    let escapes: [Character: UInt8] = ["r": 13, "n": 10, "t": 9, "\\": 92]
    return try Array(Data(contentsOf: file)).split(separator: 10).filter { $0.first != UInt8(ascii: "#") }.map { line in
      var rest = line
      var input = [UInt8]()
      while let byte = rest.popFirst() {
        if byte != UInt8(ascii: "\\") {
          input.append(byte)
        } else if let escaped = rest.popFirst().flatMap({ escapes[Character(Unicode.Scalar($0))] }) {
          input.append(escaped)
        } else {
          input.append(try #require(UInt8(Array(rest.prefix(2)).text, radix: 16)))
          rest = rest.dropFirst(2)
        }
      }
      return input
    }
  }

  @Test(arguments: FuzzTarget.allCases) func everyInputKeepsTheProperties(target: FuzzTarget) throws {
    let harness = try target.makeHarness()
    let inputs = try Self.inputs(of: target)
    #expect(inputs.count >= 10)
    for input in inputs {
      #expect(throws: Never.self, "\(input.text.debugDescription)") { try harness(input) }
    }
  }
}
