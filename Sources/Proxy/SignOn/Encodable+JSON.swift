import FoundationEssentials

extension Encodable {
  /// The value as JSON on one line. Encoding fails only for a number that isn't finite, which no type here can hold.
  package var json: [UInt8] {
    let encoder = JSONEncoder()
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
    return (try? encoder.encode(self)).map(Array.init) ?? Array("null".utf8)
  }
}
