extension UInt8 {
  @inlinable package static var carriageReturn: UInt8 { 0x0D }
  @inlinable package static var lineFeed: UInt8 { 0x0A }
  @inlinable package static var space: UInt8 { 0x20 }
  @inlinable package static var colon: UInt8 { 0x3A }

  @inlinable package var isDigit: Bool { self &- UInt8(ascii: "0") < 10 }
  @inlinable package var isUppercase: Bool { self &- UInt8(ascii: "A") < 26 }
  @inlinable package var isLetter: Bool { (self | 0x20) &- UInt8(ascii: "a") < 26 }
  @inlinable package var isBlank: Bool { self == .space || self == 0x09 }
  @inlinable package var lowercased: UInt8 { isUppercase ? self | 0x20 : self }

  package var hexValue: Int? {
    if isDigit { return Int(self - UInt8(ascii: "0")) }
    let offset = lowercased &- UInt8(ascii: "a")
    return offset < 6 ? Int(offset) + 10 : nil
  }

  /// Whether it is a `tchar` of RFC 9110 §5.6.2, looked up in a bit set of the 128 ASCII codes.
  package var isTokenCharacter: Bool {
    if isLetter { return true }
    let members: UInt64 = self < 64 ? 0x03FF_6CFA_0000_0000 : 0x57FF_FFFF_C7FF_FFFE
    return self < 128 && members &>> UInt64(self & 63) & 1 == 1
  }

  /// Whether it is neither a space nor a control character. Bytes above ASCII count, since old clients send them in
  /// paths.
  @inlinable package var isVisible: Bool { self > .space && self != 0x7F }
}

extension UInt64 {
  /// The word with each of its eight bytes in lower case. The two sums set a byte's top bit from "A" on, and from after
  /// "Z" on.
  @inlinable var lowercasedBytes: UInt64 {
    let ones: UInt64 = 0x0101_0101_0101_0101
    let low = self & (0x7F &* ones)
    let isUppercase = (low &+ 0x3F &* ones) & ~(low &+ 0x25 &* ones) & ~self & (0x80 &* ones)
    return self | isUppercase >> 2
  }
}

extension [UInt8] {
  /// The bytes in lower-case hexadecimal.
  package var hex: String {
    let digits = Array("0123456789abcdef".utf8)
    return String(unsafeUninitializedCapacity: 2 * count) { text in
      for (index, byte) in enumerated() {
        text[2 * index] = digits[Int(byte >> 4)]
        text[2 * index + 1] = digits[Int(byte & 15)]
      }
      return 2 * count
    }
  }

  /// Parses two hexadecimal digits, in either case, for each byte.
  package init?(hex: String) {
    self.init()
    reserveCapacity(hex.utf8.count / 2)
    var digits = hex.utf8.makeIterator()
    while let first = digits.next() {
      guard let high = first.hexValue, let low = digits.next()?.hexValue else { return nil }
      append(UInt8(high << 4 | low))
    }
  }
}
