import SallyportWire
import TestSupport

/// One request or tunnel of a seeded run: what its client means to do, and what both ends have seen of it.
final class RandomTask {
  /// One arrival of the task at a server.
  struct Arrival {
    let stream: PeerStream
    /// Whether the server may have acted on it. One that refuses a stream promises that it has not.
    let isHandled: Bool
  }

  let number: Int
  let user: SimulatedIntranet.User
  let target: SimulatedIntranet.Target
  let method: String
  let upload: [UInt8]
  let download: [UInt8]
  /// Whether the bodies announce their lengths. If not, they are chunked on HTTP/1.1.
  let hasLengths: Bool

  /// The client's end, once the task has been sent.
  var exchange: ClientExchange?
  weak var connection: SimulatedClient?
  var sentAt = Instant.never
  var arrivals: [Arrival] = []
  /// Whether its client reset the connection after the head had left, so that the gateway must have read it.
  var wasDroppedOnTheWire = false
  /// The rights that have been in force since it was sent.
  var rightsSinceSent: [SimulatedIntranet.Rights] = []

  init(number: Int, user: SimulatedIntranet.User, using random: inout SeededGenerator) {
    self.number = number
    self.user = user
    target = random.choice(SimulatedIntranet.Target.allCases + [.api, .api, .wiki, .cluster, .shell, .shell])
    method = target == .shell ? "CONNECT" : random.choice(["GET", "GET", "POST", "POST", "PUT"])
    hasLengths = random.chance(oneIn: 2)
    upload = Payload.bytes(method == "GET" ? 0 : random.bodySize(), key: 2 * number)
    download = Payload.bytes(random.bodySize(), key: 2 * number + 1)
  }

  var isTunnel: Bool { method == "CONNECT" }
  /// The trace id that ties the task to its record.
  var traceID: String { String(repeating: "0", count: 32 - "\(number)".count) + "\(number)" }
  /// What a tunnel's client sends first, so that the server knows whose tunnel it is.
  var greeting: [UInt8] { Array("\(traceID)".utf8) }
  /// All that a server should receive.
  var expectedAtServer: [UInt8] { isTunnel ? greeting + upload : upload }
  var name: String { "task \(number) (\(method) \(target) by \(user))" }

  /// The body of the resource that a server pushes along with this task.
  var pushedBody: [UInt8] { Payload.bytes(3000, key: 1000 + number) }
}

extension SeededGenerator {
  mutating func chance(oneIn count: Int) -> Bool {
    number(1...count) == 1
  }

  mutating func choice<Element>(_ elements: [Element]) -> Element {
    elements[number(0...elements.count - 1)]
  }

  mutating func delay(upToMilliseconds longest: Int) -> Interval {
    .milliseconds(number(0...longest))
  }

  /// Mostly small, and now and then around the size of the retry buffer and of the first HTTP/2 window.
  fileprivate mutating func bodySize() -> Int {
    chance(oneIn: 20) ? number(250_000...300_000) : number(0...choice([0, 100, 100, 5000, 5000, 5000, 40_000]))
  }
}
