/// The protocol that a client's first bytes belong to.
package enum Preface: Equatable, Sendable {
  /// A ClientHello, with the name that it asks for.
  case tls(serverName: String?)
  case http1
  /// HTTP/2 without TLS, from a client that knows that the server speaks it (RFC 9113 §3.3).
  case http2
  case other
}

/// Tells the protocol from a client's first bytes, however they are split.
package struct PrefaceScanner {
  /// The most bytes that it needs to see.
  package static let sizeLimit = HelloReader.sizeLimit

  private static let handshakeRecordType: UInt8 = 22

  private var hello = HelloReader(from: .client)
  /// The number of bytes that have been looked at.
  private var offset = 0
  private var isInsideMethod = true

  package init() {}

  /// Takes all the bytes so far, and returns nil if it needs more.
  package mutating func scan(_ received: Bytes) -> Preface? {
    guard !received.isEmpty else { return nil }
    let bytes = received.extracting(first: Self.sizeLimit)
    let isTLS = bytes[0] == Self.handshakeRecordType
    if let preface = isTLS ? scanHello(bytes) : scanRequestLine(bytes) { return preface }
    guard bytes.count == Self.sizeLimit else { return nil }
    // The HTTP parser has the limit on a request's head, and tells the client of it.
    return isTLS || isInsideMethod ? .other : .http1
  }

  private mutating func scanHello(_ bytes: Bytes) -> Preface? {
    do {
      switch try hello.read(bytes, at: &offset) {
      case nil: return nil
      case .clientHello(let hello): return .tls(serverName: hello.serverName)
      case .serverHello, .fatalAlert, .otherProtocol: return .other
      }
    } catch {
      return .other
    }
  }

  /// Reads the whole first line, since the greetings of other protocols, such as SSH's, start as a request does.
  private mutating func scanRequestLine(_ bytes: Bytes) -> Preface? {
    while offset < bytes.count {
      let byte = bytes[offset]
      if isInsideMethod {
        isInsideMethod = byte != .space
        guard byte.isTokenCharacter || (byte == .space && offset > 0) else { return .other }
      } else if byte == .carriageReturn || byte == .lineFeed {
        let line = bytes.extracting(bytes.trimming(0..<offset))
        if line.equals("PRI * HTTP/2.0") { return .http2 }
        return line.extracting(last: 9).starts(with: " HTTP/1.") ? .http1 : .other
      } else if byte < .space, !byte.isBlank {
        return .other
      }
      offset += 1
    }
    return nil
  }
}
