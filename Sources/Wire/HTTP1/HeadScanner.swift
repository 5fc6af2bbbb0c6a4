/// A scanner that finds the end of an HTTP/1 head. It remembers how far it has looked, so a head that trickles in is
/// still read only once.
package struct HeadScanner {
  package enum Progress: Equatable {
    case incomplete
    /// The first line is complete. It is reported once, if the rest is still missing, so that another protocol can be
    /// refused without waiting.
    case firstLine(length: Int)
    case complete(length: Int)
  }

  private var lineStart = 0
  private var scanned = 0

  package init() {}

  /// Scans all the bytes received so far, starting at the head's first. A complete head resets the scanner for the
  /// next.
  package mutating func scan(_ input: Bytes, limit: Int) throws(MessageError) -> Progress {
    let window = input.extracting(first: limit)
    var firstLineLength: Int?
    while case let lineFeed = window.scan(from: scanned, for: { $0 .== Bytes.Vector(repeating: .lineFeed) }),
      lineFeed < window.count
    {
      scanned = lineFeed + 1
      if lineFeed == lineStart || (lineFeed == lineStart + 1 && window[lineStart] == .carriageReturn) {
        self = HeadScanner()
        return .complete(length: lineFeed + 1)
      }
      if lineStart == 0 { firstLineLength = scanned }
      lineStart = scanned
    }
    scanned = window.count
    guard input.count < limit else { throw .headTooLarge }
    return firstLineLength.map { .firstLine(length: $0) } ?? .incomplete
  }
}
