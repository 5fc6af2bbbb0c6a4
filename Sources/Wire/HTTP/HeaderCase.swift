// HTTP/2 puts header names in lower case. Letter case should not matter to HTTP/1 either, but old appliances and
// clients recognise a header only in its canonical case, such as `Content-Type`.

/// The canonical names that don't just capitalise each word.
private let irregularNames: [StaticString] = [
  "DAV", "DNT", "ETag", "P3P", "SOAPAction", "Content-ID", "Content-MD5", "MIME-Version", "X-CSRF-Token",
  "X-XSRF-TOKEN", "WWW-Authenticate", "X-XSS-Protection", "X-UA-Compatible", "Sec-WebSocket-Key",
  "Sec-WebSocket-Accept", "Sec-WebSocket-Version", "Sec-WebSocket-Protocol", "Sec-WebSocket-Extensions",
  "X-HTTP-Method-Override", "MS-Author-Via", "Last-Event-ID",
]

/// The irregular names indexed by length, so that most names are compared with few or none.
private let irregularNamesByLength: [[StaticString]] = (0...24).map { length in
  irregularNames.filter { $0.utf8CodeUnitCount == length }
}

extension Span where Element == UInt8 {
  fileprivate var hasUppercase: Bool { !allSatisfy { !$0.isUppercase } }

  /// Writes this header name in its canonical case. `space` must have the same length.
  fileprivate func writeCanonicalCase(into space: UnsafeMutableRawBufferPointer) {
    if count < irregularNamesByLength.count {
      for name in irregularNamesByLength[count] where name.utf8Start[0].lowercased == self[0].lowercased {
        guard equals(ignoringCase: name.bytes) else { continue }
        return space.copyMemory(from: UnsafeRawBufferPointer(start: name.utf8Start, count: count))
      }
    }
    var startsWord = true
    for index in indices {
      let byte = self[index].lowercased
      space[index] = startsWord && byte.isLetter ? byte & ~0x20 : byte
      startsWord = byte == UInt8(ascii: "-")
    }
  }
}

extension ByteQueue {
  /// Appends a header name in its canonical case, or unchanged if it already has an uppercase letter.
  mutating func append(canonicalizing name: Bytes) {
    guard !name.hasUppercase else { return append(name) }
    append(upTo: name.count) { space in
      name.writeCanonicalCase(into: space)
      return name.count
    }
  }
}

/// Preserves the case of header names across HTTP/2. The agent and the gateway speak HTTP/2 between two HTTP/1 peers,
/// and `Sallyport-Spelling` lists the names whose case is not the canonical one, such as `X-API-KEY`.
extension Fields {
  private static let maxPreservedNames = 32
  private static let maxPreservedNameLength = 64

  /// Appends `Sallyport-Spelling`, even if it lists nothing: in a request it also asks for the case of the response's
  /// names.
  package mutating func appendOriginalCase() {
    var irregular: [String] = []
    for field in all where irregular.count < Self.maxPreservedNames && field.name.count <= Self.maxPreservedNameLength {
      let name = self[field.name]
      guard name.hasUppercase, field.kind != .sallyport else { continue }
      var canonical = [UInt8](repeating: 0, count: name.count)
      canonical.withUnsafeMutableBytes { name.writeCanonicalCase(into: $0) }
      if !name.equals(canonical.span) { irregular.append(String(name)) }
    }
    append("Sallyport-Spelling", irregular.joined(separator: ","))
  }

  /// Restores the case of the names that `Sallyport-Spelling` lists, and returns whether that header is present. Only
  /// letter case changes.
  @discardableResult package mutating func restoreOriginalCase() -> Bool {
    guard let list = sallyportValue("sallyport-spelling") else { return false }
    let names = Array(self[list]).split(separator: UInt8(ascii: ","), maxSplits: Self.maxPreservedNames)
    for name in names.map(Array.init) {
      let starts = all.filter { self[$0.name].equals(ignoringCase: name.span) }.map(\.name.lowerBound)
      for start in starts { all.overwriteText(from: start, with: name.span) }
    }
    return true
  }
}
