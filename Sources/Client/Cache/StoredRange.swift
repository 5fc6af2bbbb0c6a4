import FoundationEssentials
import SallyportWire

/// A `Range` header that asks for one range of bytes (RFC 9110 §14.1.2).
enum ByteRange: Equatable {
  /// The bytes from the first position to the last, which is included.
  case span(ClosedRange<Int>)
  /// So many bytes at the end.
  case suffix(Int)

  /// Fails for several ranges, another unit, or a header that is malformed.
  init?(_ header: String) {
    func position(_ text: String) -> Int? {
      !text.isEmpty && text.utf8.allSatisfy(\.isDigit) ? Int(text) ?? .max : nil
    }
    guard case (let unit, let range?) = header.halves(at: "="), unit.lowercased() == "bytes",
      case (let firstText, let lastText?) = range.halves(at: "-")
    else { return nil }
    if firstText.isEmpty, let count = position(lastText) {
      self = .suffix(count)
    } else if let first = position(firstText), let last = lastText.isEmpty ? .max : position(lastText), first <= last {
      self = .span(first...last)
    } else {
      return nil
    }
  }

  /// Returns the positions that it selects in a body. They are none if it can't be satisfied.
  func positions(inBodyOf length: Int) -> Range<Int> {
    switch self {
    case .span(let span): min(span.lowerBound, length)..<min(span.upperBound, length - 1) + 1
    case .suffix(let count): max(0, length - count)..<length
    }
  }
}

/// The part of a stored body that answers a request for a range.
struct StoredRange {
  let bytes: Data
  /// Whether it is a part of what a compressed body unpacks to.
  let isDecompressed: Bool
  private let positions: Range<Int>
  private let wholeLength: Int

  init(_ range: ByteRange, of body: Data, isDecompressed: Bool) {
    positions = range.positions(inBodyOf: body.count)
    wholeLength = body.count
    bytes = Data(body.dropFirst(positions.lowerBound).prefix(positions.count))
    self.isDecompressed = isDecompressed
  }

  /// Turns the head of the whole body into that of a 206, or of a 416 if the range selects nothing.
  func apply(to response: inout Response) {
    let selected = positions.isEmpty ? "*" : "\(positions.lowerBound)-\(positions.upperBound - 1)"
    response.status = positions.isEmpty ? 416 : 206
    response.headers["Content-Range"] = "bytes \(selected)/\(wholeLength)"
    response.headers["Content-Length"] = "\(bytes.count)"
    // This one is of the whole body, and the others are of its compressed form.
    response.headers["Content-Digest"] = nil
    if isDecompressed { for name in ["Content-Encoding", "ETag", "Repr-Digest"] { response.headers[name] = nil } }
  }
}

extension HeaderFields {
  /// The validator that identifies a response's exact bytes, if there is one. RFC 9110 §13.1.5: a weak tag can't vouch
  /// for bytes, and a date is used only without a tag.
  var strongValidator: FieldValue? {
    guard let tag = self[exactly: "ETag"] else { return strongDate }
    return tag.text.utf8.starts(with: "W/".utf8) ? nil : tag
  }

  /// Whether the `If-Range` of a request names the exact bytes of the response that has these headers.
  func satisfy(ifRange validator: FieldValue) -> Bool {
    validator == strongValidator || validator == strongDate
  }

  /// `Last-Modified`, unless that is within the second of the response, in which there may be another change.
  private var strongDate: FieldValue? {
    guard let value = self[exactly: "Last-Modified"], let modified = unixTime(inHTTPDate: value.text),
      modified < self["Date"].flatMap(unixTime(inHTTPDate:)) ?? .min
    else { return nil }
    return value
  }
}
