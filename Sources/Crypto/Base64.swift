import COpenSSL
package import SallyportWire

/// Base64 (RFC 4648), in its standard and URL-safe forms.
package enum Base64 {
  package static func encode(_ bytes: [UInt8]) -> String {
    String(unsafeUninitializedCapacity: (bytes.count + 2) / 3 * 4 + 1) {
      Int(EVP_EncodeBlock($0.baseAddress, bytes, Int32(bytes.count)))
    }
  }

  package static func decode(_ text: Bytes) -> [UInt8]? {
    guard !text.isEmpty else { return [] }
    var bytes = [UInt8](repeating: 0, count: text.count / 4 * 3 + 3)
    let count = text.withUnsafeBufferPointer { EVP_DecodeBlock(&bytes, $0.baseAddress, Int32(clamping: $0.count)) }
    // OpenSSL trims white space unasked, and decodes padding as zeros wherever it stands.
    let padding = text.count - (text.firstIndex(of: UInt8(ascii: "=")) ?? text.count)
    guard Int(count) * 4 == text.count * 3, padding == 0 || (padding <= 2 && text[text.count - 1] == UInt8(ascii: "="))
    else { return nil }
    return Array(bytes.prefix(Int(count) - padding))
  }

  /// Encodes in the URL-safe alphabet (RFC 4648 §5), without padding.
  package static func encodeForURL(_ bytes: [UInt8]) -> String {
    String(encode(bytes).prefix { $0 != "=" }.map { $0 == "+" ? "-" : $0 == "/" ? "_" : $0 })
  }

  package static func decode(fromURL text: Substring) -> [UInt8]? {
    let standard = String(text.map { $0 == "-" ? "+" : $0 == "_" ? "/" : $0 })
    let padded = standard + String(repeating: "=", count: (4 - text.count % 4) % 4)
    return decode(padded.utf8Span.span)
  }
}
