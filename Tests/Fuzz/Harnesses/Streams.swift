import SallyportDeviceProtocol

@testable import SallyportClient

func checkWebSocketFrames(_ input: [UInt8]) throws {
  let sizeLimit = 300
  func read(_ pieces: [[UInt8]]) throws -> ([WebSocketFrame], WebSocketFrame.Violation?) {
    var frames = [WebSocketFrame]()
    var unread = ArraySlice<UInt8>()
    for piece in pieces {
      unread += piece
      do {
        while let frame = try WebSocketFrame.take(from: &unread, sizeLimit: sizeLimit) { frames.append(frame) }
      } catch {
        return (frames, error)
      }
      try require(unread.count < sizeLimit + 10, "no more than a frame is waited for")
    }
    return (frames, nil)
  }

  let whole = try read([input])
  try require(whole == read(input.pieces), "frames are the same however they are split")
  for frame in whole.0 {
    try require(frame.payload.count <= (frame.opcode.isControl ? 125 : sizeLimit), "a frame keeps to its limit")
    // A mask of zeros hides nothing, so without it this is the frame as a server sends it.
    var sent = frame.encoded(mask: [0, 0, 0, 0])
    sent[1] &= 0x7F
    sent.removeSubrange(sent.count - frame.payload.count - 4..<sent.count - frame.payload.count)
    try require(read([sent]) == ([frame], nil), "a frame is read as it is written")
  }
}

func checkEvents(_ input: [UInt8]) throws {
  let events = try readEvents([input])
  try require(events == readEvents(input.pieces), "events are the same however they are split")
  try require(events == readEvents(events), "an event is read as it is written")
}

/// Parses the pieces, and returns each event as the gateway would write it.
private func readEvents(_ pieces: [[UInt8]]) throws -> [[UInt8]] {
  var parser = ServerSentEventParser(sizeLimit: .max)
  var events: [[UInt8]] = []
  for piece in pieces {
    parser.append(piece)
    while let event = try parser.next() { events.append(event.bytes) }
  }
  return events
}
