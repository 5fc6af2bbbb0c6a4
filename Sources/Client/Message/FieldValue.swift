import SallyportWire

/// A header's value, or a part of one, as text that keeps its bytes.
///
/// HTTP allows bytes that are not UTF-8, and a server expects them back as it sent them. Such a value is read as
/// Latin-1, which has one character for each byte. Values are equal if their bytes are.
struct FieldValue: Equatable, Sendable {
  let text: String
  let isLatin1: Bool

  init(_ text: String, isLatin1: Bool = false) {
    self.text = text
    self.isLatin1 = isLatin1
  }

  init(bytes: Bytes) {
    let decoded = String(bytes)
    // Decoding replaces what is not UTF-8.
    isLatin1 = !decoded.utf8Span.span.equals(bytes)
    text = isLatin1 ? String(String.UnicodeScalarView(Array(bytes).map(Unicode.Scalar.init))) : decoded
  }

  init(joining values: [FieldValue], separator: String) {
    if values.contains(where: \.isLatin1) {
      let bytes = Array(values.map(\.bytes).joined(separator: separator.utf8))
      self.init(bytes: bytes.span)
    } else {
      // `joined` takes several times as long for a few short strings.
      var text = values.first?.text ?? ""
      for value in values.dropFirst() {
        text += separator
        text += value.text
      }
      self.init(text)
    }
  }

  var bytes: [UInt8] {
    isLatin1 ? text.unicodeScalars.map { UInt8(truncatingIfNeeded: $0.value) } : Array(text.utf8)
  }

  var byteCount: Int { isLatin1 ? text.unicodeScalars.count : text.utf8.count }

  /// The text to make a URL from. Bytes that are not UTF-8 are percent-encoded as they are.
  var urlText: String {
    guard isLatin1 else { return text }
    // Given anything else to encode, such as a space, `URL` would encode these percent signs again.
    return bytes.map { byte in
      let isAllowed = byte > .space && byte < 0x7F && !"\"<>\\^`{|}".utf8.contains(byte)
      return isAllowed ? String(Unicode.Scalar(byte)) : String(percentEncoding: byte)
    }.joined()
  }

  /// Returns a piece of `text` as a value of its own, which may be UTF-8 although the whole is not.
  func part(_ piece: String) -> FieldValue {
    guard isLatin1 else { return FieldValue(piece) }
    let bytes = FieldValue(piece, isLatin1: true).bytes
    return FieldValue(bytes: bytes.span)
  }

  static func == (left: FieldValue, right: FieldValue) -> Bool {
    left.isLatin1 == right.isLatin1 && left.text.utf8Span.span.equals(right.text.utf8Span.span)
  }
}
