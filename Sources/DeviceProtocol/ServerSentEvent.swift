import SallyportWire

/// One event in an event stream. The names that are listed here are those that the gateway sends.
package struct ServerSentEvent: Equatable, Sendable {
  /// An event's type. It is not an enum, because a device skips the types that a later gateway adds.
  package struct Name: RawRepresentable, Hashable, Sendable {
    /// Its data is a `DeviceView` in JSON.
    package static let configuration = Name(rawValue: "configuration")
    /// Its data is a pushed message in Base64.
    package static let message = Name(rawValue: "message")
    /// Its data is the reason, as a number.
    package static let pingFailed = Name(rawValue: "ping-failed")
    /// The channel is closed for good.
    package static let closed = Name(rawValue: "closed")

    package let rawValue: String

    package init(rawValue: String) {
      self.rawValue = rawValue
    }
  }

  package static let mediaType = "text/event-stream"
  package static let channelClosed = ServerSentEvent(.closed)
  package static let channelClosedByWipe = ServerSentEvent(.closed, data: Array("wiped".utf8))

  package var name: Name
  /// The ID that this event itself gives.
  package var id: String?
  package var data: [UInt8]

  package init(_ name: Name, id: String? = nil, data: [UInt8] = []) {
    self.name = name
    self.id = id
    self.data = data
  }

  /// The event as it is sent.
  package var bytes: [UInt8] {
    let idLine = id.map { "id: \($0)\n" } ?? ""
    var bytes = Array("event: \(name.rawValue)\n\(idLine)".utf8)
    for line in data.split(separator: .lineFeed, omittingEmptySubsequences: false) {
      bytes += "data: ".utf8
      bytes += line
      bytes.append(.lineFeed)
    }
    bytes.append(.lineFeed)
    return bytes
  }
}

/// Splits the bytes of an event stream into events, by the rules of the HTML standard (§9.2.6).
package struct ServerSentEventParser: Sendable {
  /// The ID that the stream has given last, in a whole event with or without data. An empty ID makes it nil.
  package private(set) var lastEventID: String?
  /// The milliseconds that the server wants a client to wait before it reconnects.
  package private(set) var retry: Int?

  private let sizeLimit: Int
  private var lines: LineSplitter
  private var event = ServerSentEvent(.message)
  private var hasData = false

  /// Makes a parser that takes up to `sizeLimit` bytes in a line, and in an event's data.
  package init(sizeLimit: Int, lastEventID: String? = nil) {
    self.sizeLimit = sizeLimit
    self.lastEventID = lastEventID
    lines = LineSplitter(maximumLength: sizeLimit)
  }

  package mutating func append(_ bytes: some Sequence<UInt8>) {
    lines.append(bytes)
  }

  /// Returns the next whole event, or nil if it needs more bytes.
  package mutating func next() throws(SizeLimitExceeded) -> ServerSentEvent? {
    while let line = try lines.next() {
      if !line.isEmpty {
        try readField(line)
      } else if let whole = endEvent() {
        return whole
      }
    }
    return nil
  }

  /// Applies one field. A comment has an empty name, and is skipped like any unknown field.
  private mutating func readField(_ line: ArraySlice<UInt8>) throws(SizeLimitExceeded) {
    let name = line.prefix { $0 != .colon }
    let rest = line.dropFirst(name.count + 1)
    let value = rest.first == .space ? rest.dropFirst() : rest
    switch String(decoding: name, as: UTF8.self) {
    case "event":
      event.name = value.isEmpty ? .message : ServerSentEvent.Name(rawValue: String(decoding: value, as: UTF8.self))
    case "data":
      if hasData { event.data.append(.lineFeed) }
      guard value.count <= sizeLimit - event.data.count else { throw SizeLimitExceeded() }
      event.data += value
      hasData = true
    case "id" where !value.contains(0): event.id = String(decoding: value, as: UTF8.self)
    case "retry": retry = value.span.decimalValue ?? retry
    default: break
    }
  }

  /// Ends the event at an empty line, and returns it if it has data.
  private mutating func endEvent() -> ServerSentEvent? {
    defer {
      event = ServerSentEvent(.message)
      hasData = false
    }
    if let id = event.id { lastEventID = id.isEmpty ? nil : id }
    return hasData ? event : nil
  }
}
