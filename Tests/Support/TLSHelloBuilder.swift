/// A builder of TLS hellos, byte by byte, so that tests can have versions and ciphers that OpenSSL no longer speaks.
package enum TLSHelloBuilder {
  package static let retryRandom: [UInt8] = [
    0xCF, 0x21, 0xAD, 0x74, 0xE5, 0x9A, 0x61, 0x11, 0xBE, 0x1D, 0x8C, 0x02, 0x1E, 0x65, 0xB8, 0x91,
    0xC2, 0xA2, 0x11, 0x16, 0x7A, 0xBB, 0x8C, 0x5E, 0x07, 0x9E, 0x09, 0xE2, 0xC8, 0xA8, 0x33, 0x9C,
  ]
  package static let changeCipherSpec: [UInt8] = [20, 3, 3, 0, 1, 1]
  package static let warning: [UInt8] = [21, 3, 1, 0, 2, 1, 112]
  package static let selectingTLS13: [UInt8] = tlsExtension(43, [3, 4])

  package static func number(_ value: Int, bytes: Int = 2) -> [UInt8] {
    (0..<bytes).reversed().map { UInt8(truncatingIfNeeded: value >> (8 * $0)) }
  }

  package static func vector(_ content: [UInt8], lengthBytes: Int = 2) -> [UInt8] {
    number(content.count, bytes: lengthBytes) + content
  }

  /// Encodes an extension.
  package static func tlsExtension(_ type: Int, _ content: [UInt8]) -> [UInt8] {
    number(type) + vector(content)
  }

  package static func serverNames(_ names: String...) -> [UInt8] {
    tlsExtension(0, vector(names.flatMap { [0] + vector(Array($0.utf8)) }))
  }

  package static func client(extensions: [UInt8]?) -> [UInt8] {
    let start: [UInt8] = [3, 3] + Array(repeating: 7, count: 32) + [0, 0, 2, 0x13, 0x01, 1, 0]
    return [1] + vector(start + (extensions.map { vector($0) } ?? []), lengthBytes: 3)
  }

  package static func server(
    version: Int, cipher: Int = 0xC02F, random: [UInt8] = Array(repeating: 9, count: 32), extensions: [UInt8]? = nil
  ) -> [UInt8] {
    let parts: [[UInt8]] = [number(version), random, [0], number(cipher), [0], extensions.map { vector($0) } ?? []]
    return [2] + vector(Array(parts.joined()), lengthBytes: 3)
  }

  package static func records(_ fragments: [UInt8]...) -> [UInt8] {
    records(fragments)
  }

  package static func records(_ fragments: [[UInt8]]) -> [UInt8] {
    fragments.flatMap { [22, 3, 1] + vector($0) }
  }
}
