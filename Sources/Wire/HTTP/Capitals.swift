// HTTP/2 puts field names in lower case. Letter case should not matter to HTTP/1 either, but old appliances and clients
// know a field only by its usual spelling.

/// The usual names that are not just words with a capital each.
private let irregularNames: [StaticString] = [
  "DAV", "DNT", "ETag", "P3P", "SOAPAction", "Content-ID", "Content-MD5", "MIME-Version", "X-CSRF-Token",
  "X-XSRF-TOKEN", "WWW-Authenticate", "X-XSS-Protection", "X-UA-Compatible", "Sec-WebSocket-Key",
  "Sec-WebSocket-Accept", "Sec-WebSocket-Version", "Sec-WebSocket-Protocol", "Sec-WebSocket-Extensions",
  "X-HTTP-Method-Override", "MS-Author-Via", "Last-Event-ID",
]

/// The irregular names at the index of their length, so that most names are compared with few or none.
private let irregularNamesByLength: [[StaticString]] = (0...24).map { length in
  irregularNames.filter { $0.utf8CodeUnitCount == length }
}

extension Span where Element == UInt8 {
  fileprivate var hasCapital: Bool { !allSatisfy { !$0.isUppercase } }

  /// Writes this field name as it is usually spelt. `space` has its length.
  fileprivate func writeUsualSpelling(into space: UnsafeMutableRawBufferPointer) {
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
  /// Appends a field's name with its usual capitals, unless it has capitals of its own.
  mutating func append(capitalizing name: Bytes) {
    guard !name.hasCapital else { return append(name) }
    append(upTo: name.count) { space in
      name.writeUsualSpelling(into: space)
      return name.count
    }
  }
}

/// The agent and the gateway speak HTTP/2 between two HTTP/1 peers. `Sallyport-Spelling` carries the names across that
/// the usual capitals would spell differently, such as `X-API-KEY`.
extension Fields {
  private static let mostSpellings = 32
  private static let longestSpelling = 64

  /// Adds the field, even if it lists nothing: in a request it also asks for the response's spelling.
  package mutating func appendSpellings() {
    var unusual: [String] = []
    for field in all where unusual.count < Self.mostSpellings && field.name.count <= Self.longestSpelling {
      let name = self[field.name]
      guard name.hasCapital, field.kind != .sallyport else { continue }
      var usual = [UInt8](repeating: 0, count: name.count)
      usual.withUnsafeMutableBytes { name.writeUsualSpelling(into: $0) }
      if !name.equals(usual.span) { unusual.append(String(name)) }
    }
    append("Sallyport-Spelling", unusual.joined(separator: ","))
  }

  /// Spells names as `Sallyport-Spelling` has them, and says whether that field is present. Only letter case changes.
  @discardableResult package mutating func restoreSpellings() -> Bool {
    guard let list = sallyportValue("sallyport-spelling") else { return false }
    let spellings = Array(self[list]).split(separator: UInt8(ascii: ","), maxSplits: Self.mostSpellings)
    for spelling in spellings.map(Array.init) {
      let starts = all.filter { self[$0.name].equals(ignoringCase: spelling.span) }.map(\.name.lowerBound)
      for start in starts { all.overwriteText(from: start, with: spelling.span) }
    }
    return true
  }
}
