import SallyportCrypto
import SallyportWire

// The cookies that the gateway sets on a published host. The server neither sees them nor can set them.

extension Fields {
  /// The digest of the secret in the visitor's cookie. One that was sent twice counts as absent.
  var visitorDigest: Digest? {
    let nameLength = Visit.cookieName.utf8CodeUnitCount
    var digest: Digest?
    var count = 0
    for position in all.indices where all[position].kind == .cookie {
      let header = self[all[position].value]
      header.forEachCookie { pair in
        guard pair.starts(with: Visit.cookieName), pair.count > nameLength, pair[nameLength] == UInt8(ascii: "=")
        else { return }
        count += 1
        if count == 1 { digest = Digest(of: pair.extracting(droppingFirst: nameLength + 1)) }
      }
    }
    return count == 1 ? digest : nil
  }

  /// Removes the gateway's cookies from a request.
  mutating func removeGatewayCookies() {
    guard contains(.cookie) else { return }
    var kept: [UInt8] = []
    var hasRemoved = false
    for position in all.indices where all[position].kind == .cookie {
      let header = self[all[position].value]
      header.forEachCookie { pair in
        guard !pair.isGatewayCookie else {
          hasRemoved = true
          return
        }
        if kept.isEmpty { kept.reserveCapacity(header.count) } else { kept += "; ".utf8 }
        kept.append(pair)
      }
    }
    guard hasRemoved else { return }
    remove(.cookie)
    if !kept.isEmpty { append(name: ("Cookie" as StaticString).bytes, value: kept.span) }
  }

  /// Removes from a response the headers that would set one of the gateway's cookies, and `Alt-Svc`, which would have a
  /// browser send those around the gateway.
  mutating func protectGatewayCookies() {
    let positions = all.indices.filter { position in
      let field = all[position]
      return self[field.name].equals(ignoringCase: "alt-svc")
        || (self[field.name].equals(ignoringCase: "set-cookie") && self[field.value].isGatewayCookie)
    }
    if !positions.isEmpty { remove(at: positions) }
  }
}

extension Span where Element == UInt8 {
  fileprivate var isGatewayCookie: Bool { starts(ignoringCaseWith: "__host-sallyport-") }

  /// Visits the `name=value` pairs of a `Cookie` header.
  fileprivate func forEachCookie(_ visit: (Bytes) -> Void) {
    var start = 0
    while start < count {
      let end = firstIndex(of: UInt8(ascii: ";"), from: start) ?? count
      let pair = trimming(start..<end)
      if !pair.isEmpty { visit(extracting(pair)) }
      start = end + 1
    }
  }
}
