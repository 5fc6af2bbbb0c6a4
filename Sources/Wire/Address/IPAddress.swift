import Glibc

/// An IPv4 or IPv6 address. IPv4 is held in its IPv4-mapped form, so both spellings are one value.
package struct IPAddress: Hashable, Sendable {
  // Two words rather than a UInt128, whose alignment would pad every type that holds an address.
  private let high: UInt64
  private let low: UInt64

  package init(bits: UInt128) {
    high = UInt64(bits >> 64)
    low = UInt64(truncatingIfNeeded: bits)
  }

  package init(v4: UInt32) {
    high = 0
    low = 0xFFFF_0000_0000 | UInt64(v4)
  }

  package var bits: UInt128 { UInt128(high) << 64 | UInt128(low) }
  package var v4: UInt32? { high == 0 && low >> 32 == 0xFFFF ? UInt32(truncatingIfNeeded: low) : nil }
  package var isV4: Bool { v4 != nil }
}

extension IPAddress: LosslessStringConvertible {
  package init?(_ text: String) {
    self.init(text.utf8Span.span)
  }

  /// Parses IPv4 as four decimal parts without leading zeros, or IPv6 without brackets or a zone.
  package init?(_ text: Bytes) {
    if let v4 = Self.dottedQuad(text) {
      self.init(v4: v4)
    } else {
      var bits: UInt128 = 0
      guard text.firstIndex(of: .colon) != nil, text.isVisible,
        inet_pton(AF_INET6, String(text), &bits) == 1
      else { return nil }
      self.init(bits: UInt128(bigEndian: bits))
    }
  }

  package var description: String {
    if let v4 { return "\(v4 >> 24).\(v4 >> 16 & 255).\(v4 >> 8 & 255).\(v4 & 255)" }
    var bits = bits.bigEndian
    return withUnsafeTemporaryAllocation(of: CChar.self, capacity: Int(INET6_ADDRSTRLEN)) { text in
      inet_ntop(AF_INET6, &bits, text.baseAddress, socklen_t(text.count)).map { String(cString: $0) } ?? ""
    }
  }

  private static func dottedQuad(_ text: Bytes) -> UInt32? {
    var address: UInt32 = 0
    var part: UInt32 = 0
    var digits = 0
    var dots = 0
    for index in text.indices {
      if text[index].isDigit, digits == 0 || part != 0 {
        part = part * 10 + UInt32(text[index] - UInt8(ascii: "0"))
        digits += 1
        guard part <= 255 else { return nil }
      } else if text[index] == UInt8(ascii: "."), digits > 0 {
        address = address << 8 | part
        part = 0
        digits = 0
        dots += 1
      } else {
        return nil
      }
    }
    return dots == 3 && digits > 0 ? address << 8 | part : nil
  }
}

/// An address and a port.
package struct SocketAddress: Hashable, Sendable, CustomStringConvertible {
  package let address: IPAddress
  package let port: UInt16

  package init(_ address: IPAddress, port: UInt16) {
    self.address = address
    self.port = port
  }

  package var description: String { Endpoint(.address(address), port: port).description }
}
