/// The priority that a client asks for a response (RFC 9218).
package struct Priority: Hashable, Sendable {
  /// The urgencies, from the most urgent to the least.
  package static let urgencies: ClosedRange<UInt8> = 0...7
  package static let defaultUrgency: UInt8 = 3

  package let urgency: UInt8
  /// Whether a part of the response is of use, so that it should share the connection with others of its urgency.
  package let isIncremental: Bool

  /// Makes a priority. An urgency out of range becomes the nearest valid one.
  package init(urgency: Int, isIncremental: Bool) {
    self.urgency = min(UInt8(clamping: urgency), Self.urgencies.upperBound)
    self.isIncremental = isIncremental
  }

  /// Parses the value of a `Priority` header or a PRIORITY_UPDATE frame, and returns nil if it is no structured
  /// dictionary. A parameter that is out of range or of another type keeps its default (RFC 9218 §4).
  package init?(parsing value: some Sequence<UInt8>) {
    var urgency = Int(Self.defaultUrgency)
    var isIncremental = false
    let isValid = StructuredDictionary.parse(value) { key, value in
      if key.elementsEqual("u".utf8) {
        urgency = Int(value.integer.flatMap(Self.urgency(exactly:)) ?? Self.defaultUrgency)
      } else if key.elementsEqual("i".utf8) {
        isIncremental = value == .boolean(true)
      }
    }
    guard isValid else { return nil }
    self.init(urgency: urgency, isIncremental: isIncremental)
  }

  /// The value of a `Priority` header that asks for this.
  package var headerValue: String { isIncremental ? "u=\(urgency), i" : "u=\(urgency)" }

  private static func urgency(exactly number: Int) -> UInt8? {
    UInt8(exactly: number).flatMap { urgencies.contains($0) ? $0 : nil }
  }
}

extension Fields {
  /// The priority in the `Priority` header, or nil if there is none or it is malformed.
  @inline(__always) package var priority: Priority? { contains(.priority) ? parsePriority() : nil }

  private func parsePriority() -> Priority? {
    Priority(parsing: values(.priority).map { [UInt8](self[$0]) }.joined(separator: ",".utf8))
  }
}
