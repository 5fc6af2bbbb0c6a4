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

  /// The most words and bytes that are compared. A path with more may lie under any prefix.
  private static let wordLimit = 256
  private static let sizeLimit = 8 << 10

  /// The path as it was sent, without its query.
  private let bytes: [UInt8]
  /// Its segments and their parts in lower case, without escapes, and without the dots and spaces that Windows drops.
  private(set) var words: [String] = []
  /// How many of the first words no server would move or leave out.
  private var fixedCount = 0
  /// Whether it has `..` in some spelling, and so may leave a prefix that it starts with.
  private(set) var hasParentSegment = false
  /// Whether the words after the fixed ones may be read as others.
  private var hasUnknownWords = false
  /// Whether it is not UTF-8, and so may be another character set's spelling of any prefix that is not ASCII.
  private var hasForeignBytes = false
  /// Whether nothing can be said of where it leads.
  private(set) var isOpaque = false

  init(_ target: Bytes) {
    bytes = Array(target.extracting(first: target.firstIndex(of: UInt8(ascii: "?")) ?? target.count))
    var isRegular = bytes.first == .slash
    let segments = bytes.dropFirst(isRegular ? 1 : 0)
      .split(separator: .slash, maxSplits: Self.wordLimit, omittingEmptySubsequences: false)
    isOpaque = segments.count > Self.wordLimit || bytes.count > Self.sizeLimit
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

    if hasForeignBytes, prefix.words.contains(where: { !$0.utf8.allSatisfy { $0 < 0x80 } }) { return .possibly }
    let fixed = min(fixedCount, prefix.words.count)
    guard words[..<fixed] == prefix.words[..<fixed] else { return .never }
    var missing = prefix.words[fixed...]
    for word in words[fixed...] where word == missing.first { missing.removeFirst() }
    return missing.isEmpty || hasUnknownWords ? .possibly : .never
  }

  /// Adds the words of one segment, and returns whether every server would take it for exactly one.
  private mutating func appendWords(of segment: ArraySlice<UInt8>) -> Bool {
    guard let decoded = DecodedSegment(segment) else {
      isOpaque = true
      return false
    }
    if decoded.hasCompatibilityCharacter { hasUnknownWords = true }
    if decoded.hasForeignBytes { hasForeignBytes = true }
    let parts = decoded.text.split(maxSplits: Self.wordLimit, omittingEmptySubsequences: false) { $0.mayEndSegment }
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
    return parts.count == 1 && words.count > countBefore && !hasUnknownWords
  }
}

extension UInt8 {
  fileprivate static var slash: UInt8 { UInt8(ascii: "/") }
  fileprivate static var dot: UInt8 { UInt8(ascii: ".") }

  /// Whether some server ends a segment, or the whole path, at this byte. The colon starts the name of an NTFS stream.
  fileprivate var mayEndSegment: Bool {
    switch Unicode.Scalar(self) {
    case "/", "\\", ";", "?", "#", ":": true
    default: false
    }
  }
}
