extension String {
  /// Makes the percent escape of a byte.
  package init(percentEncoding byte: UInt8) {
    self = "%" + String(0x100 + Int(byte), radix: 16, uppercase: true).dropFirst()
  }

  /// The text with all but the unreserved characters of RFC 3986 percent-encoded.
  package var percentEncoded: String {
    utf8.map { byte in
      byte.isLetter || byte.isDigit || "-._~".utf8.contains(byte)
        ? String(Unicode.Scalar(byte)) : String(percentEncoding: byte)
    }.joined()
  }
}
