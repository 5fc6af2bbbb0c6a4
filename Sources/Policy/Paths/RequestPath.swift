import SallyportWire

/// A path, with all that some server might take it for.
///
/// Servers decode escapes once, twice or not at all, and differ on dot segments, slashes, `;` parameters and letter
/// case. Rather than guess, this keeps two views. The bytes as they were sent say which prefixes *every* server would
/// see. The path's words, decoded and split as far as any server would, say which prefixes *some* server might see:
/// each of those readings only leaves words out.
struct RequestPath: Equatable, Sendable {
  /// Whether a path lies under a prefix.
  enum Match {
    case never
    /// It depends on how the server reads the path.
    case possibly
    case certainly
  }

  /// The most words that are compared. A path with more may lie under any prefix.
  private static let wordLimit = 256

  /// The path as it was sent, without its query.
  private let bytes: [UInt8]
  /// Its segments and their parts in lower case, without escapes, and without the dots and spaces that Windows drops.
  private(set) var words: [String] = []
  /// How many of the first words no server would move or leave out.
  private var fixedCount = 0
  /// Whether it has `..` in some spelling, and so may leave a prefix that it starts with.
  private(set) var hasParentSegment = false
  /// Whether nothing can be said of where it leads.
  private(set) var isOpaque = false

  init(_ target: Bytes) {
    bytes = Array(target.extracting(first: target.firstIndex(of: UInt8(ascii: "?")) ?? target.count))
    var isRegular = bytes.first == .slash
    let segments = bytes.dropFirst(isRegular ? 1 : 0)
      .split(separator: .slash, maxSplits: Self.wordLimit, omittingEmptySubsequences: false)
    isOpaque = segments.count > Self.wordLimit
    for segment in segments where !isOpaque {
      let isOneWord = appendWords(of: segment)
      isRegular = isRegular && isOneWord
      if isRegular { fixedCount = words.count }
    }
    if hasParentSegment { fixedCount = 0 }
  }

  /// Says whether the path lies under a prefix, which has no slash at its end.
  func match(_ prefix: RequestPath) -> Match {
    if prefix.bytes.isEmpty { return .certainly }
    if isOpaque { return .possibly }
    let end = prefix.bytes.count
    if !hasParentSegment, bytes.starts(with: prefix.bytes), bytes.count == end || bytes[end] == .slash {
      return .certainly
    }

    let fixed = min(fixedCount, prefix.words.count)
    guard words[..<fixed] == prefix.words[..<fixed] else { return .never }
    var missing = prefix.words[fixed...]
    for word in words[fixed...] where word == missing.first { missing.removeFirst() }
    return missing.isEmpty ? .possibly : .never
  }

  /// Adds the words of one segment, and returns whether every server would take it for exactly one.
  private mutating func appendWords(of segment: ArraySlice<UInt8>) -> Bool {
    let decoded = Self.fullyDecoded(segment)
    guard !Self.hasNonstandardEncoding(decoded) else {
      isOpaque = true
      return false
    }
    let parts = Self.folded(decoded)
      .split(maxSplits: Self.wordLimit, omittingEmptySubsequences: false, whereSeparator: \.mayEndSegment)
    let countBefore = words.count
    for part in parts {
      var word = part.drop { $0 == .space }
      while word.last == .space || word.last == .dot { word.removeLast() }
      if !word.isEmpty {
        words.append(String(decoding: word, as: UTF8.self))
      } else if part.count(where: { $0 == .dot }) > 1 {
        hasParentSegment = true
      }
    }
    isOpaque = parts.count > Self.wordLimit || words.count > Self.wordLimit
    return parts.count == 1 && words.count > countBefore
  }

  /// Decodes percent escapes until none is left, in one pass: a decoded byte may complete another escape.
  private static func fullyDecoded(_ text: ArraySlice<UInt8>) -> [UInt8] {
    var decoded: [UInt8] = []
    decoded.reserveCapacity(text.count)
    for byte in text {
      decoded.append(byte)
      while case let end = decoded.count, end >= 3, decoded[end - 3] == .percent,
        let high = decoded[end - 2].hexValue, let low = decoded[end - 1].hexValue
      {
        decoded.removeLast(3)
        decoded.append(UInt8(high << 4 | low))
      }
    }
    return decoded
  }

  /// Whether the text has IIS's `%u` escape or overlong UTF-8, either of which can stand for any character.
  private static func hasNonstandardEncoding(_ text: [UInt8]) -> Bool {
    text.indices.dropLast().contains { index in
      switch (text[index], text[index + 1]) {
      case (.percent, UInt8(ascii: "u")), (.percent, UInt8(ascii: "U")):
        text[(index + 2)...].prefix(4).count { $0.hexValue != nil } == 4
      case (0xC0...0xC1, 0x80...0xBF), (0xE0, 0x80...0x9F), (0xF0, 0x80...0x8F): true
      default: false
      }
    }
  }

  /// Returns the text in lower case. Characters that some servers take for ASCII ones become those, as `ſ` and `／` do.
  private static func folded(_ text: [UInt8]) -> [UInt8] {
    guard text.contains(where: { $0 >= 0x80 }) else { return text.map(\.lowercased) }
    let scalars = String(decoding: text, as: UTF8.self).uppercased().lowercased().unicodeScalars
    return scalars.flatMap { scalar -> [UInt8] in
      switch scalar.value {
      case 0xFF01...0xFF5E: [UInt8(scalar.value - 0xFEE0)]  // The full-width forms of ASCII.
      case 0x0307: []  // The dot that the lower case of İ keeps.
      case 0xFFFD: [.space]  // A byte that is not UTF-8, which may be a space in another character set.
      case 0x80... where scalar.properties.isWhitespace: [.space]
      default: Array(String(scalar).utf8)
      }
    }
  }
}

extension UInt8 {
  fileprivate static var slash: UInt8 { UInt8(ascii: "/") }
  fileprivate static var dot: UInt8 { UInt8(ascii: ".") }
  fileprivate static var percent: UInt8 { UInt8(ascii: "%") }

  /// Whether some server ends a segment, or the whole path, at this byte. The colon starts the name of an NTFS stream.
  fileprivate var mayEndSegment: Bool {
    switch Unicode.Scalar(self) {
    case "/", "\\", ";", "?", "#", ":": true
    default: self < .space
    }
  }
}
