/// A decoder that removes the framing from an HTTP/1 body as its bytes arrive. It buffers only the trailers.
package struct BodyDecoder {
  /// The result of one call to `decode`.
  package enum Step {
    /// The range of the next piece of the body in the input.
    case data(Range<Int>)
    case end(trailers: Fields?)
    /// The input is used up.
    case needMore
  }

  /// The decoder's position in the body. A body without chunks stays in `untilClose` or `counted`. Each chunk goes
  /// through `chunkSize`, perhaps `chunkExtension`, `lineFeedAfterSize`, `chunkData` and `lineFeedAfterData`. The last
  /// chunk leads to `trailers`.
  private enum State: Equatable {
    case untilClose
    case counted(remaining: Int)
    case chunkSize(Int, digits: Int)
    case chunkExtension(size: Int, length: Int, hasStarted: Bool)
    case lineFeedAfterSize(Int)
    case chunkData(remaining: Int)
    case lineFeedAfterData
    case trailers
  }

  private static let extensionLimit = 4096
  private static let digitLimit = 32

  private var state: State
  private let trailerLimit: Int
  private let isResponse: Bool
  /// Whether a line of a response's chunks has ended without its CR.
  package private(set) var hasSeenBareLineFeed = false
  private var trailerText: [UInt8] = []
  private var trailerScanner = HeadScanner()

  package init(_ framing: Framing, trailerLimit: Int, isOfResponse isResponse: Bool = false) {
    self.isResponse = isResponse
    self.trailerLimit = trailerLimit
    state =
      switch framing {
      case .length(let length): .counted(remaining: length)
      case .chunked: .chunkSize(0, digits: 0)
      case .untilClose: .untilClose
      }
  }

  package var endsWithConnection: Bool { state == .untilClose }

  /// The number of bytes still to come, if the head gave a length.
  package var remainingLength: Int? {
    if case .counted(let remaining) = state { remaining } else { nil }
  }

  /// Reads from `offset` up to the next thing to report, and moves `offset` past it.
  package mutating func decode(_ input: Bytes, at offset: inout Int) throws(MessageError) -> Step {
    func take(upTo length: Int) -> Range<Int> {
      let start = offset
      offset += min(length, input.count - start)
      return start..<offset
    }
    if case .counted(remaining: 0) = state { return .end(trailers: nil) }
    while offset < input.count {
      switch state {
      case .untilClose:
        return .data(take(upTo: .max))
      case .counted(let remaining):
        let piece = take(upTo: remaining)
        state = .counted(remaining: remaining - piece.count)
        return .data(piece)
      case .chunkData(let remaining) where remaining > 0:
        let piece = take(upTo: remaining)
        state = .chunkData(remaining: remaining - piece.count)
        return .data(piece)
      case .trailers:
        return try decodeTrailers(input, at: &offset)
      default:
        if isResponse, input[offset] == .lineFeed, mayEndLineWithoutCR {
          hasSeenBareLineFeed = true
          state = try state(after: .carriageReturn)
        }
        state = try state(after: input[offset])
        offset += 1
      }
    }
    return .needMore
  }

  /// Whether a bare LF may end the current line. Inside an extension, some parsers take a bare LF for the end of the
  /// line and others for part of the extension.
  private var mayEndLineWithoutCR: Bool {
    switch state {
    case .chunkSize, .chunkData, .chunkExtension(_, _, hasStarted: false): true
    default: false
    }
  }

  /// Returns the state after one byte of chunk framing. Chunk lines end in CRLF: a bare LF in a request's is the
  /// classic way to make two hops disagree.
  private func state(after byte: UInt8) throws(MessageError) -> State {
    switch (state, byte) {
    case (.chunkSize(let size, let digits), _) where byte.hexValue != nil:
      guard size < Int.max >> 4, digits < Self.digitLimit else { throw .chunk }
      return .chunkSize(size << 4 | (byte.hexValue ?? 0), digits: digits + 1)
    case (.chunkSize(let size, 1...), .carriageReturn), (.chunkExtension(let size, _, _), .carriageReturn):
      return .lineFeedAfterSize(size)
    case (.chunkSize(let size, 1...), _) where byte.isBlank || byte == UInt8(ascii: ";"):
      return .chunkExtension(size: size, length: 1, hasStarted: !byte.isBlank)
    case (.chunkExtension(let size, let length, let hasStarted), _) where length < Self.extensionLimit:
      guard byte.isBlank || byte == UInt8(ascii: ";") || (hasStarted && byte.isVisible) else { throw .chunk }
      return .chunkExtension(size: size, length: length + 1, hasStarted: hasStarted || !byte.isBlank)
    case (.lineFeedAfterSize(let size), .lineFeed):
      return size == 0 ? .trailers : .chunkData(remaining: size)
    case (.chunkData, .carriageReturn):
      return .lineFeedAfterData
    case (.lineFeedAfterData, .lineFeed):
      return .chunkSize(0, digits: 0)
    default:
      throw .chunk
    }
  }

  /// Reads the trailers one line at a time, so that nothing of the next message is copied.
  private mutating func decodeTrailers(_ input: Bytes, at offset: inout Int) throws(MessageError) -> Step {
    if trailerText.isEmpty, input.extracting(droppingFirst: offset).starts(with: "\r\n") {
      offset += 2
      return .end(trailers: nil)
    }
    while offset < input.count {
      let lineEnd = input.firstIndex(of: .lineFeed, from: offset).map { $0 + 1 } ?? input.count
      trailerText.append(input.extracting(offset..<lineEnd))
      offset = lineEnd
      let text = trailerText
      if case .complete = try trailerScanner.scan(text.span, limit: trailerLimit) {
        let leniency: FieldParser.Leniency = isResponse ? .response : .request(endsLinesWithCR: true)
        var trailers = try FieldParser.parse(text.span, from: 0, leniency: leniency)
        trailers.removeHopByHopFields()
        return .end(trailers: trailers.all.isEmpty ? nil : trailers)
      }
    }
    return .needMore
  }
}
