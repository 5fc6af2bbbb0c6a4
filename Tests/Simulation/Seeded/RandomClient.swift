import SallyportWire
import TestSupport

/// A user who sends tasks at random times, and connects again whenever the connection is gone.
final class RandomClient {
  private static let longestGapInMilliseconds = 150
  private static let priorities: [String?] = [nil, "u=1", nil, "u=7, i", nil, "u=3", nil]

  private unowned let run: RandomRun
  private let user: SimulatedIntranet.User
  private let httpProtocol: HTTPProtocol
  private var unsent: [RandomTask]
  private var connection: SimulatedClient?
  private var running: [RandomTask] = []

  init(_ user: SimulatedIntranet.User, sending tasks: [RandomTask], in run: RandomRun) {
    self.run = run
    self.user = user
    httpProtocol = run.random.choice(clientProtocols)
    unsent = tasks
  }

  var isDone: Bool { unsent.isEmpty && running.allSatisfy(\.isOverAtClient) }

  func start() {
    run.simulation.after(run.random.delay(upToMilliseconds: Self.longestGapInMilliseconds), step)
  }

  func resetConnection() {
    guard let connection else { return }
    // The reset comes in a later turn than any send, so that a head has had its chance to leave.
    run.simulation.after(.milliseconds(1)) { [self] in
      for task in running where task.connection === connection && !task.isOverAtClient {
        task.wasDroppedOnTheWire = connection.hasWrittenEverything && task.sentAt < run.simulation.now
      }
      connection.reset()
    }
  }

  /// Sends the next task if it can. Over HTTP/1.1 that waits for the one before.
  private func step() {
    guard !unsent.isEmpty else { return }
    running.removeAll(where: \.isOverAtClient)
    guard httpProtocol.isMultiplexed || running.isEmpty else { return start() }
    guard let connection, connection.hasRoom else {
      connection = SimulatedClient(httpProtocol, as: user.login, in: run.simulation, onReady: start)
      return
    }
    // Bursts make tasks wait for one another's connections.
    let count = httpProtocol.isMultiplexed ? run.random.choice([1, 1, 3]) : 1
    for task in unsent.prefix(count) { send(task, on: connection) }
    unsent = Array(unsent.dropFirst(count))
    start()
  }

  private func send(_ task: RandomTask, on connection: SimulatedClient) {
    run.note("\(task.name) is sent over \(httpProtocol.rawValue)")
    running.append(task)
    task.connection = connection
    task.sentAt = run.simulation.now
    task.rightsSinceSent = [run.rights]
    var headers = ["traceparent": "00-\(task.traceID)-0000000000000001-01"]
    headers["priority"] = Self.priorities[task.number % Self.priorities.count]
    let exchange: ClientExchange
    if task.isTunnel {
      exchange = connection.tunnel(to: "\(task.target.host):22", headers: headers)
      exchange.onEvent = { [unowned exchange] in
        guard exchange.status == 200 else { return }
        exchange.onEvent = nil
        exchange.sendInPieces(task.expectedAtServer) { exchange.finish() }
      }
    } else {
      let hasBody = task.method != "GET"
      exchange = connection.begin(
        task.method, "http://\(task.target.host)/\(task.number)", headers: headers, hasBody: hasBody,
        length: hasBody && task.hasLengths ? task.upload.count : nil)
      exchange.sendInPieces(task.upload) { exchange.finish() }
    }
    task.exchange = exchange
    misbehave(in: task, exchange)
  }

  private func misbehave(in task: RandomTask, _ exchange: ClientExchange) {
    if run.random.chance(oneIn: 5) {
      exchange.pauseReading()
      run.simulation.after(run.random.delay(upToMilliseconds: 300), exchange.resumeReading)
    }
    if run.hasFaults, run.random.chance(oneIn: 15) {
      run.note("\(task.name) is followed by a reset")
      resetConnection()
    }
    guard run.hasFaults, run.random.chance(oneIn: 8) else { return }
    run.simulation.after(run.random.delay(upToMilliseconds: 60)) { [run] in
      guard !task.isOverAtClient else { return }
      run.note("\(task.name) is abandoned")
      exchange.close()
    }
  }
}

extension RandomTask {
  /// Whether the client has closed its stream, as it does after a whole exchange and after a failure.
  var isOverAtClient: Bool { exchange.map { $0.stream == nil } ?? false }
}
