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

extension ArraySlice<UInt8> {
  /// The bytes with their percent escapes decoded. A `%` without two hexadecimal digits stays.
  ///
  /// `URLComponents` can't be used: beside one byte that a URL may not hold, such as a space, it decodes no escape.
  package var percentDecoded: [UInt8] {
    var rest = self
    var bytes: [UInt8] = []
    while let byte = rest.popFirst() {
      if byte == UInt8(ascii: "%"), let high = rest.first?.hexValue, let low = rest.dropFirst().first?.hexValue {
        bytes.append(UInt8(high << 4 | low))
        rest.removeFirst(2)
      } else {
        bytes.append(byte)
      }
    }
    return bytes
  }
}
