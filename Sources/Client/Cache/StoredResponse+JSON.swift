import FoundationEssentials
import SallyportWire

extension StoredResponse.Record {
  /// The record as JSON. It is written by hand because `JSONEncoder` would cost more than all the rest of storing a
  /// small response.
  var json: Data {
    var json = JSONText()
    json.append(#"{"status":\#(status),"requested":\#(requested),"received":\#(received),"fields":["#)
    json.append(each: fields) { json, field in
      json.append(#"{"name":"#, quoting: field.name)
      json.append(#","value":"#, quoting: field.value)
      json.append(field.exactValue.isLatin1 ? #","isLatin1":true}"# : "}")
    }
    json.append(#"],"varied":{"#)
    json.append(each: varied) { json, header in
      json.append(quoting: header.key)
      json.append(":", quoting: header.value)
    }
    json.append(#"},"authorization":"#, quoting: authorization)
    if let latin1Names {
      json.append(#","latin1Names":["#)
      json.append(each: latin1Names) { $0.append(quoting: $1) }
      json.append("]")
    }
    json.append(mayBeCutShort == true ? #","mayBeCutShort":true}"# : "}")
    return Data(json.bytes)
  }
}

/// A JSON document that is being written.
private struct JSONText {
  private(set) var bytes: [UInt8] = []

  /// Appends text that is JSON already.
  mutating func append(_ syntax: String) {
    bytes.append(syntax.utf8Span.span)
  }

  /// Appends `syntax`, and then a string or null.
  mutating func append(_ syntax: String = "", quoting text: String?) {
    append(syntax)
    guard let text else { return append("null") }
    let source = text.utf8Span.span
    var plainStart = 0
    bytes.append(UInt8(ascii: "\""))
    for index in source.indices {
      let byte = source[index]
      guard byte < .space || byte == UInt8(ascii: "\"") || byte == UInt8(ascii: "\\") else { continue }
      bytes.append(source.extracting(plainStart..<index))
      append(byte < .space ? "\\u00" + String(percentEncoding: byte).dropFirst() : "\\")
      plainStart = byte < .space ? index + 1 : index
    }
    bytes.append(source.extracting(droppingFirst: plainStart))
    bytes.append(UInt8(ascii: "\""))
  }

  /// Appends the members of an array or an object, with commas between them.
  mutating func append<Member>(each members: some Sequence<Member>, _ write: (inout JSONText, Member) -> Void) {
    for (index, member) in members.enumerated() {
      if index > 0 { append(",") }
      write(&self, member)
    }
  }
}
