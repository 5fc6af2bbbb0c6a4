import SallyportWire

/// One segment of a path, decoded and folded as far as any server would: without escapes, in lower case, and with
/// ASCII in place of the characters that some take for it.
struct DecodedSegment {
  private(set) var text: [UInt8]
  /// Whether it has a character that Unicode normalisation turns into others, as it does `ª` and `㎒`.
  private(set) var hasCompatibilityCharacter = false
  /// Whether it has bytes that are not UTF-8, which a server may read in another character set.
  private(set) var hasForeignBytes = false

  /// Returns nil if a server might take the segment for anything at all.
  init?(_ segment: ArraySlice<UInt8>) {
    text = Self.fullyDecoded(segment)
    guard !Self.isUnpredictable(text) else { return nil }
    guard text.contains(where: { $0 >= 0x80 }) else {
      for index in text.indices { text[index] = text[index].lowercased }
      return
    }
    let scalars = String(decoding: text, as: UTF8.self).uppercased().lowercased().unicodeScalars
    text.removeAll(keepingCapacity: true)
    for scalar in scalars {
      // Another form of the percent sign could start an escape that is decoded later.
      guard scalar != "％", scalar != "﹪" else { return nil }
      append(scalar)
    }
  }

  private mutating func append(_ scalar: Unicode.Scalar) {
    switch scalar.value {
    case ..<0x80: text.append(UInt8(scalar.value))
    case 0xFF01...0xFF5E: text.append(UInt8(scalar.value - 0xFEE0))  // The full-width forms of ASCII.
    case 0x2024, 0xFE52: text += ".".utf8
    case 0x2025, 0x2026, 0xFE19, 0xFE30: text += "..".utf8
    case 0x037E, 0x2215, 0x2216, 0xFE14, 0xFE54, 0xFE68: text += "/".utf8  // Other slashes and semicolons.
    case 0x0307: break  // The dot that the lower case of İ keeps.
    case 0xFFFD:
      // In another character set, such a byte may be a space.
      hasForeignBytes = true
      text.append(.space)
    case _ where scalar.properties.isWhitespace: text.append(.space)
    case _ where scalar.properties.isDefaultIgnorableCodePoint: break
    default:
      if scalar.properties.changesWhenNFKCCaseFolded { hasCompatibilityCharacter = true }
      text += scalar.utf8
    }
  }

  /// Decodes percent escapes until none is left, in one pass: a decoded byte may complete another escape.
  private static func fullyDecoded(_ text: ArraySlice<UInt8>) -> [UInt8] {
    guard text.contains(UInt8(ascii: "%")) else { return Array(text) }
    var decoded: [UInt8] = []
    decoded.reserveCapacity(text.count)
    for byte in text {
      decoded.append(byte)
      while case let end = decoded.count, end >= 3, decoded[end - 3] == UInt8(ascii: "%"),
        let high = decoded[end - 2].hexValue, let low = decoded[end - 1].hexValue
      {
        decoded.removeLast(3)
        decoded.append(UInt8(high << 4 | low))
      }
    }
    return decoded
  }

  /// Whether the text has a control character, which parsers drop or stop at, or IIS's `%u` escape or overlong UTF-8,
  /// either of which can stand for any character.
  private static func isUnpredictable(_ text: [UInt8]) -> Bool {
    text.indices.contains { index in
      switch (text[index], index + 1 < text.count ? text[index + 1] : 0) {
      case (..<UInt8.space, _): true
      case (UInt8(ascii: "%"), UInt8(ascii: "u")), (UInt8(ascii: "%"), UInt8(ascii: "U")):
        text[(index + 2)...].prefix(4).count { $0.hexValue != nil } == 4
      case (0xC0...0xC1, 0x80...0xBF), (0xE0, 0x80...0x9F), (0xF0, 0x80...0x8F), (0xF8, 0x80...0x87),
        (0xFC, 0x80...0x83):
        true
      default: false
      }
    }
  }
}
