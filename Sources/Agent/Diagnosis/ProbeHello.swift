import SallyportCrypto
import SallyportWire

/// A ClientHello that offers one version with every cipher that a server may have. OpenSSL can't write one for SSLv3,
/// and would not offer the ciphers of the servers that speak it.
struct ProbeHello {
  private static let currentCiphers: [Int] = [0x1301, 0x1302, 0x1303]
  /// The cipher suites before TLS 1.3, by preference: ECDHE, DHE and RSA with AEAD, the same with CBC, 3DES and RC4.
  /// The last announces RFC 5746.
  private static let olderCiphers: [Int] = [
    0xC02B, 0xC02F, 0xC02C, 0xC030, 0xCCA9, 0xCCA8, 0x009E, 0x009F, 0xCCAA, 0x009C, 0x009D, 0xC023, 0xC027, 0xC024,
    0xC028, 0xC009, 0xC013, 0xC00A, 0xC014, 0x0067, 0x006B, 0x0033, 0x0039, 0x003C, 0x003D, 0x002F, 0x0035, 0xC012,
    0x0016, 0x000A, 0xC007, 0xC011, 0x0005, 0x0004, 0x00FF,
  ]
  /// The key exchange groups: X25519, P-256, P-384 and P-521.
  private static let groups: [Int] = [0x001D, 0x0017, 0x0018, 0x0019]
  private static let signatures: [Int] = [
    0x0403, 0x0503, 0x0603, 0x0807, 0x0804, 0x0805, 0x0806, 0x0809, 0x080A, 0x080B, 0x0401, 0x0501, 0x0601, 0x0203,
    0x0201,
  ]

  private enum Extension: Int {
    case serverName = 0
    case groups = 10
    case pointFormats = 11
    case signatures = 13
    case extendedMasterSecret = 23
    case versions = 43
    case keyShare = 51
  }

  let version: TLSVersion
  let host: Host

  var record: [UInt8] {
    let ciphers = version == .tls13 ? Self.currentCiphers : Self.olderCiphers
    let parts: [[UInt8]] = [
      pairs([Int(min(version, .tls12).rawValue)]), randomBytes(count: 32), vector(1, []), vector(2, pairs(ciphers)),
      vector(1, [0]), version == .ssl3 ? [] : vector(2, extensions),
    ]
    let handshake: UInt8 = 22
    let clientHello: UInt8 = 1
    let message = [clientHello] + vector(3, parts.flatMap(\.self))
    return [handshake] + pairs([Int(min(version, .tls10).rawValue)]) + vector(2, message)
  }

  private var extensions: [UInt8] {
    var list: [(Extension, [UInt8])] = [(.extendedMasterSecret, [])]
    if case .name(let name) = host { list.append((.serverName, vector(2, [0] + vector(2, Array(name.utf8))))) }
    list += [(.groups, vector(2, pairs(Self.groups))), (.pointFormats, vector(1, [0]))]
    if version >= .tls12 { list.append((.signatures, vector(2, pairs(Self.signatures)))) }
    if version == .tls13 {
      // Any 32 bytes are an X25519 key.
      let share = pairs([Self.groups[0]]) + vector(2, randomBytes(count: 32))
      list += [(.versions, vector(1, pairs([Int(version.rawValue)]))), (.keyShare, vector(2, share))]
    }
    return list.flatMap { pairs([$0.rawValue]) + vector(2, $1) }
  }

  private func pairs(_ numbers: [Int]) -> [UInt8] {
    numbers.flatMap { [UInt8($0 >> 8), UInt8($0 & 255)] }
  }

  private func vector(_ lengthBytes: Int, _ content: [UInt8]) -> [UInt8] {
    (0..<lengthBytes).reversed().map { UInt8(truncatingIfNeeded: content.count >> (8 * $0)) } + content
  }
}
