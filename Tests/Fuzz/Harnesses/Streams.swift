import Dispatch
import FoundationEssentials

@testable import SallyportClient

func checkWebSocketFrames(_ input: [UInt8]) throws {
  let room = 300
  func read(_ pieces: [[UInt8]]) throws -> ([WebSocketFrame], WebSocketFrame.Violation?) {
    var frames = [WebSocketFrame]()
    var unread = ArraySlice<UInt8>()
    for piece in pieces {
      unread += piece
      do {
        while let frame = try WebSocketFrame.take(from: &unread, room: room) { frames.append(frame) }
      } catch {
        return (frames, error)
      }
      try require(unread.count < room + 10, "no more than a frame is waited for")
    }
    return (frames, nil)
  }

  let whole = try read([input])
  try require(whole == read(input.pieces), "frames are the same however they are split")
  for frame in whole.0 {
    try require(frame.payload.count <= (frame.opcode.isControl ? 125 : room), "a frame keeps to its limit")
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

/// Gives each event as the gateway would write it.
private func readEvents(_ pieces: [[UInt8]]) throws -> [[UInt8]] {
  nonisolated(unsafe) var outcome: Result<[[UInt8]], any Error> = .success([])
  let done = DispatchSemaphore(value: 0)
  Task { @Network in
    defer { done.signal() }
    let reader = EventReader(Pieces(pieces))
    var events: [[UInt8]] = []
    do {
      while let event = try await reader.next() {
        let id = event.id.map { "id: \($0)\n" } ?? ""
        events.append(Array("event: \(event.name)\n\(id)data: ".utf8) + event.data + [10, 10])
      }
      outcome = .success(events)
    } catch {
      outcome = .failure(error)
    }
    reader.close()
  }
  done.wait()
  return try outcome.get()
}

@Network private final class Pieces: BodySource {
  private var rest: ArraySlice<[UInt8]>

  init(_ pieces: [[UInt8]]) {
    rest = pieces.filter { !$0.isEmpty }[...]
  }

  func read() -> Data? { rest.popFirst().map { Data($0) } }
  func close() { rest = [] }
}
