/// The hop-by-hop properties of an HTTP/1 head: its version, keep-alive and framing.
package struct ConnectionOptions: Equatable, Sendable {
  package let isHTTP10: Bool
  package var keepsAlive: Bool
  package var framing: Framing
  let asksToUpgrade: Bool
  /// The server's `Keep-Alive` timeout: how long it keeps the connection open without a request.
  package var idleSeconds: Int?

  /// The options for answering bytes that were not a request, which close the connection.
  package static var closing: ConnectionOptions {
    ConnectionOptions(isHTTP10: false, keepsAlive: false, framing: .length(0), asksToUpgrade: false)
  }
}

extension ConnectionOptions {
  private static let nominationLimit = 64

  /// Reads the Connection header, and removes the headers that it names (RFC 9110 §7.6.1).
  init(consuming fields: inout Fields, isHTTP10: Bool, framing: Framing) throws(MessageError) {
    var closes = false
    var persists = false
    var upgrades = false
    var nominated: [[UInt8]] = []
    try fields.forEachMember(of: .connection) { option throws(MessageError) in
      switch FieldName(option) {
      case .keepAlive: persists = true
      case .upgrade: upgrades = true
      case .other where option.equals(ignoringCase: "close"): closes = true
      // This hop still has to read these, and removes them later.
      case let kind where kind.isHopByHop || kind == .proxyAuthorization: break
      default:
        guard nominated.count < Self.nominationLimit else { throw .tooManyFields }
        nominated.append(Array(option))
      }
    }
    for name in nominated {
      let before = fields
      fields.all.removeAll { before[$0.name].equals(ignoringCase: name.span) }
    }
    closes = closes || fields.containsMember("close", in: .proxyConnection)
    persists = persists || fields.containsMember("keep-alive", in: .proxyConnection)

    self.isHTTP10 = isHTTP10
    self.keepsAlive = !closes && (persists || !isHTTP10)
    self.framing = framing
    self.asksToUpgrade = upgrades
  }

  /// Whether `version` is HTTP/1.0, as opposed to a later HTTP/1.x.
  static func isHTTP10(_ version: Bytes) throws(MessageError) -> Bool {
    guard version.count == 8, version.starts(with: "HTTP/1."), version[7].isDigit else { throw .startLine }
    return version[7] == UInt8(ascii: "0")
  }
}
