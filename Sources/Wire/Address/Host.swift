/// A host name or an IP address in normalised form. Rules and request targets are both parsed by this type, so they
/// can't disagree.
package enum Host: Hashable, Sendable {
  /// A DNS name in lower case, without a final dot.
  case name(String)
  case address(IPAddress)
}

extension Host: LosslessStringConvertible {
  private static let maxNameLength = 253
  private static let maxLabelLength = 63

  package init?(_ text: String) {
    self.init(text.utf8Span.span)
  }

  /// Parses an ASCII name, an IPv4 address, or an IPv6 address with or without brackets.
  package init?(_ text: Bytes) {
    guard !text.isEmpty else { return nil }
    let lastByte = text[text.count - 1]
    if text[0] == UInt8(ascii: "["), lastByte == UInt8(ascii: "]") {
      let inner = text.extracting(1..<text.count - 1)
      guard inner.firstIndex(of: .colon) != nil, let address = IPAddress(inner) else { return nil }
      self = .address(address)
      return
    }
    let bare = text.extracting(droppingLast: lastByte == UInt8(ascii: ".") ? 1 : 0)
    if Self.isName(bare) {
      self = .name(
        String(unsafeUninitializedCapacity: bare.count) { name in
          for index in bare.indices { name[index] = bare[index].lowercased }
          return bare.count
        })
    } else if let address = IPAddress(bare) {
      self = .address(address)
    } else {
      return nil
    }
  }

  /// The host as written in a URL, with an IPv6 address in brackets.
  package var description: String {
    switch self {
    case .name(let name): name
    case .address(let address): address.isV4 ? "\(address)" : "[\(address)]"
    }
  }

  /// Whether `text` is a valid host name. A name may not end in a number: other software reads `127.1` and `0x7f000001`
  /// as addresses.
  private static func isName(_ text: Bytes) -> Bool {
    guard text.count <= maxNameLength else { return false }
    var labelStart = 0
    for index in text.indices {
      let byte = text[index]
      if byte == UInt8(ascii: "."), index > labelStart {
        labelStart = index + 1
      } else {
        let isAllowed = byte.isLetter || byte.isDigit || byte == UInt8(ascii: "-") || byte == UInt8(ascii: "_")
        guard isAllowed, index - labelStart < maxLabelLength else { return false }
      }
    }
    let last = text.extracting(droppingFirst: labelStart)
    let isHex =
      last.starts(ignoringCaseWith: "0x") && last.extracting(droppingFirst: 2).allSatisfy { $0.hexValue != nil }
    return !isHex && !last.allSatisfy(\.isDigit)
  }
}
