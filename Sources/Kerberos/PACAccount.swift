/// An Active Directory account, as the PAC of its ticket names it (MS-PAC §2.10, UPN_DNS_INFO).
struct PACAccount: Equatable {
  /// The name of the GSSAPI attribute that holds that part of the PAC.
  static let attribute = "urn:mspac:upn-dns-info"

  private static let flagsPosition = 8
  private static let hasNameAndSID: UInt8 = 2
  private static let namePosition = 12
  private static let sidPosition = 16

  /// The sAMAccountName in its realm.
  let principal: Principal
  private let sid: ArraySlice<UInt8>

  /// Parses UPN_DNS_INFO. Fails on the shorter form that domain controllers sent until November 2021.
  init?(_ info: [UInt8], realm: String) {
    guard info.count > Self.flagsPosition, info[Self.flagsPosition] & Self.hasNameAndSID != 0,
      let name = Self.field(describedAt: Self.namePosition, in: info),
      let sid = Self.field(describedAt: Self.sidPosition, in: info),
      let text = String(validating: Self.littleEndianWords(name), as: UTF16.self),
      let principal = Principal(components: [text], realm: realm)
    else { return nil }
    self.principal = principal
    self.sid = sid
  }

  /// Returns the field whose length and offset, in that order, are at `position`.
  private static func field(describedAt position: Int, in info: [UInt8]) -> ArraySlice<UInt8>? {
    let words = littleEndianWords(info.dropFirst(position).prefix(4)).map(Int.init)
    guard words.count == 2, words[0] + words[1] <= info.count else { return nil }
    return info[words[1]..<words[1] + words[0]]
  }

  private static func littleEndianWords(_ bytes: ArraySlice<UInt8>) -> [UInt16] {
    stride(from: bytes.startIndex, to: bytes.endIndex - 1, by: 2).map { UInt16(bytes[$0]) | UInt16(bytes[$0 + 1]) << 8 }
  }
}
