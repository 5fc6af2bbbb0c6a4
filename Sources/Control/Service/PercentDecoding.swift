import SallyportWire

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
