/// Markup that is safe to send: literals of the program, and text that has been escaped.
///
/// Only a literal can hold tags, so no `String` becomes markup by mistake. An attribute's value must be in quotes, and
/// a URL that is interpolated must have had its scheme checked.
package struct HTML: ExpressibleByStringInterpolation, Sendable {
  package struct StringInterpolation: StringInterpolationProtocol {
    fileprivate var bytes: [UInt8] = []

    package init(literalCapacity: Int, interpolationCount _: Int) {
      bytes.reserveCapacity(literalCapacity)
    }

    package mutating func appendLiteral(_ literal: StaticString) {
      literal.withUTF8Buffer { bytes += $0 }
    }

    package mutating func appendInterpolation(_ text: String) {
      // It goes by bytes, because a combining mark after `<` would make it another `Character`.
      for byte in text.utf8 {
        switch byte {
        case UInt8(ascii: "&"): appendLiteral("&amp;")
        case UInt8(ascii: "<"): appendLiteral("&lt;")
        case UInt8(ascii: ">"): appendLiteral("&gt;")
        case UInt8(ascii: "\""): appendLiteral("&quot;")
        case UInt8(ascii: "'"): appendLiteral("&#39;")
        default: bytes.append(byte)
        }
      }
    }

    package mutating func appendInterpolation(_ number: Int) {
      bytes += String(number).utf8
    }

    package mutating func appendInterpolation(_ markup: HTML?) {
      bytes += markup?.bytes ?? []
    }

    package mutating func appendInterpolation(_ parts: [HTML]) {
      for part in parts { bytes += part.bytes }
    }
  }

  /// The markup in UTF-8.
  package let bytes: [UInt8]

  package init(stringLiteral literal: StaticString) {
    bytes = literal.withUTF8Buffer(Array.init)
  }

  package init(stringInterpolation: StringInterpolation) {
    bytes = stringInterpolation.bytes
  }
}

extension HTML {
  /// A name that somebody else chose. It is isolated, so that its writing direction can't reorder the text around it.
  package static func name(_ text: String) -> HTML {
    "<bdi>\(text)</bdi>"
  }

  /// Whom to ask, as a link if `portal.support` is set.
  package static func support(_ url: String?) -> HTML {
    guard let url else { return "your administrator" }
    let address = url.drop { $0 != ":" }.dropFirst().drop { $0 == "/" }.prefix { $0 != "?" }
    return #"<a href="\#(url)">\#(String(address))</a>"#
  }
}
