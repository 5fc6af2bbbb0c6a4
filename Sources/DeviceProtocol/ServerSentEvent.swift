import SallyportWire

/// One event in a stream from the gateway. Its lines end in a line feed, and its data is a single line.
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
    return Array("event: \(name.rawValue)\n\(idLine)data: ".utf8) + data + "\n\n".utf8
  }
}

/// Splits the bytes of an event stream into events.
package struct ServerSentEventParser: Sendable {
  private var buffer: ArraySlice<UInt8> = []
  private var event: ServerSentEvent?
  /// The length of the line that has not ended yet, once `next` has returned nil. The caller limits it.
  package private(set) var partialLineLength = 0

  package init() {}

  package mutating func append(_ bytes: some Sequence<UInt8>) {
    buffer += bytes
  }

  /// Returns the next whole event, or nil if it needs more bytes.
  package mutating func next() -> ServerSentEvent? {
    while let line = nextLine() {
      if line.isEmpty, let whole = event.take() { return whole }
      let parts = line.split(separator: .colon, maxSplits: 1, omittingEmptySubsequences: false)
      guard parts.count == 2, !parts[0].isEmpty else { continue }
      let value = parts[1].drop { $0 == .space }
      event = event ?? ServerSentEvent(.message)
      switch String(decoding: parts[0], as: UTF8.self) {
      case "event": event?.name = ServerSentEvent.Name(rawValue: String(decoding: value, as: UTF8.self))
      case "id": event?.id = String(decoding: value, as: UTF8.self)
      case "data": event?.data = Array(value)
      default: break
      }
    }
    return nil
  }

  private mutating func nextLine() -> ArraySlice<UInt8>? {
    guard let end = buffer.dropFirst(partialLineLength).firstIndex(of: .lineFeed) else {
      partialLineLength = buffer.count
      return nil
    }
    partialLineLength = 0
    defer { buffer = buffer[(end + 1)...] }
    return buffer[..<end]
  }
}
