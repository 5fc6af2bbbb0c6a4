package import FoundationEssentials
package import SallyportWire

/// One entry of a device's activity log: an event and its fields.
///
/// An entry is built only from literals, numbers, dates, servers and error codes. It has no place for a message, a URL
/// or a path, so no secret can reach the log through one.
package struct ActivityEntry: Equatable, Sendable {
  /// The value of a field. A literal is one, and text with interpolations is not.
  package struct Value: Equatable, Sendable, ExpressibleByStringLiteral {
    private static let wordLimit = 64

    let text: String

    package init(stringLiteral literal: StaticString) {
      self = .word("\(literal)")
    }

    private init(text: String) {
      self.text = text
    }

    package static func number(_ number: Int) -> Value { Value(text: "\(number)") }
    package static func flag(_ flag: Bool) -> Value { Value(text: "\(flag)") }
    package static func date(_ date: Date) -> Value { Value(text: date.formatted(.iso8601)) }
    package static func server(_ server: Endpoint) -> Value { Value(text: server.description) }

    /// The code of an error, and nothing of its message.
    package static func code(of error: any Error) -> Value {
      (error as? any CodedError).map { .word($0.codeName) } ?? "local_error"
    }

    /// The name of an enum's case, a version or a record's id. Text that doesn't look like one is left out whole.
    package static func word(_ word: String) -> Value {
      let isWord = word.utf8.allSatisfy { $0.isLetter || $0.isDigit || "_-+.".utf8.contains($0) }
      return Value(text: isWord && (1...wordLimit).contains(word.utf8.count) ? word : "?")
    }
  }

  /// The event of a failed attempt to connect to the gateway.
  package static let gatewayFailure: StaticString = "gateway.failed"

  package let event: String
  /// The event and its fields, as one line of printable ASCII.
  package let text: String

  /// Makes an entry. A field without a value is left out.
  package init(_ event: StaticString, _ fields: KeyValuePairs<StaticString, Value?> = [:]) {
    self.event = "\(event)"
    text = fields.reduce(self.event) { text, field in field.value.map { "\(text) \(field.key)=\($0.text)" } ?? text }
  }
}

/// An error whose kind has a name that may stand in the activity log.
package protocol CodedError: Error {
  var codeName: String { get }
}

extension DeviceRuntime {
  /// Adds an entry to the activity log, if the device keeps one. It doesn't block, and works while the store is locked.
  ///
  ///     note("password.wrong", ["tries": .number(count)])
  package func note(_ event: StaticString, _ fields: KeyValuePairs<StaticString, ActivityEntry.Value?> = [:]) {
    if snapshot.logs != nil { delegate.note(ActivityEntry(event, fields)) }
  }
}
