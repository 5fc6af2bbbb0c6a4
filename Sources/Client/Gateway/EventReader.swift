import FoundationEssentials
import SallyportWire

/// Reads the server-sent events that the gateway writes, whose lines end in a line feed and whose data is one line.
@Network final class EventReader {
  struct Event {
    var name = "message"
    var id: String?
    var data = Data()
  }

  private static let longestLine = 16 << 20

  private let source: any BodySource
  private var pending: ArraySlice<UInt8> = []

  init(_ source: any BodySource) {
    self.source = source
  }

  /// Nil at the end of the stream.
  func next() async throws -> Event? {
    var event: Event?
    while let line = try await nextLine() {
      if line.isEmpty, let event { return event }
      let parts = line.split(separator: .colon, maxSplits: 1, omittingEmptySubsequences: false)
      guard parts.count == 2, !parts[0].isEmpty else { continue }
      let value = parts[1].drop { $0 == .space }
      event = event ?? Event()
      switch String(decoding: parts[0], as: UTF8.self) {
      case "event": event?.name = String(decoding: value, as: UTF8.self)
      case "id": event?.id = String(decoding: value, as: UTF8.self)
      case "data": event?.data = Data(value)
      default: break
      }
    }
    return nil
  }

  func close() {
    source.close()
  }

  private func nextLine() async throws -> ArraySlice<UInt8>? {
    var searched = 0
    while true {
      if let end = pending.dropFirst(searched).firstIndex(of: .lineFeed) {
        defer { pending = pending[(end + 1)...] }
        return pending[..<end]
      }
      searched = pending.count
      guard searched <= Self.longestLine else { throw ClientError(.tooLarge, "an event from the gateway is too large") }
      guard let more = try await source.read() else { return nil }
      pending += more
    }
  }
}
