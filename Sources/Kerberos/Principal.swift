/// A Kerberos name with its realm. No part holds a separator or an escape, so its text has only one reading.
package struct Principal: Hashable, Sendable, CustomStringConvertible {
  private static let maxComponentLength = 255

  /// The name as bytes, since strings that Swift takes for equal can be two people to a KDC.
  private let text: [UInt8]
  /// Whether its one component is a whole UPN, which the KDC looks up (RFC 6806 §5).
  private(set) var isEnterpriseName = false

  init?(enterpriseName user: String, domain: String, realm: String) {
    guard [user, domain, realm].allSatisfy(Self.isValidComponent) else { return nil }
    text = Array("\(user)@\(domain)@\(realm)".utf8)
    isEnterpriseName = true
  }

  package init?(components: [String], realm: String) {
    guard !components.isEmpty, components.allSatisfy(Self.isValidComponent), Self.isValidComponent(realm) else {
      return nil
    }
    text = Array("\(components.joined(separator: "/"))@\(realm)".utf8)
  }

  /// Parses `name/instance@REALM`. The instance is optional, and so is the realm if there is a default.
  package init?(_ text: String, defaultRealm: String? = nil) {
    let halves = text.parts(separatedBy: "@")
    guard halves.count <= 2, let realm = halves.count == 2 ? halves[1] : defaultRealm else { return nil }
    self.init(components: halves[0].parts(separatedBy: "/"), realm: realm)
  }

  package var description: String { String(decoding: text, as: UTF8.self) }

  package var realm: String { description.parts(separatedBy: "@").last ?? "" }

  /// The same name with each ASCII letter before the realm in its other case.
  var withSwappedCase: Principal? {
    let caseBit: UInt8 = 0x20
    let name = text.prefix { $0 != UInt8(ascii: "@") }.map { byte in
      let isLetter = (UInt8(ascii: "a")...UInt8(ascii: "z")).contains(byte | caseBit)
      return isLetter ? byte ^ caseBit : byte
    }
    return Principal(String(decoding: name, as: UTF8.self), defaultRealm: realm)
  }

  /// Whether it can be a realm or one component of a name.
  package static func isValidComponent(_ text: String) -> Bool {
    (1...maxComponentLength).contains(text.utf8.count)
      && text.utf8.allSatisfy { $0 >= 0x20 && $0 != 0x7F && !#"/@\"#.utf8.contains($0) }
  }
}

extension String {
  /// Splits the text by bytes, since a separator followed by a combining mark is another `Character` but still
  /// separates.
  func parts(separatedBy separator: Unicode.Scalar) -> [String] {
    utf8.split(separator: UInt8(ascii: separator), omittingEmptySubsequences: false)
      .map { String(decoding: $0, as: UTF8.self) }
  }
}
