import SallyportWire
import TestSupport

/// A server of the site, which answers each task in a way chosen at random.
final class RandomServer {
  private enum Behaviour: CaseIterable {
    case answer
    /// Answers, and then closes the connection gracefully.
    case answerAndDrain
    case answerWithPush
    // The rest are faults.
    case refuseStream, resetAtOnce, closeAtOnce, resetAfterRequest, resetDuringResponse, abortDuringResponse
    case hang, hangDuringResponse

    static let harmless: [Behaviour] = [.answer, .answer, .answer, .answerWithPush]
  }

  let target: SimulatedIntranet.Target
  let server: SimulatedServer
  private unowned let run: RandomRun

  init(for target: SimulatedIntranet.Target, at address: SocketAddress, in run: RandomRun) {
    self.target = target
    self.run = run
    server = run.simulation.server(target.kind, at: address.address.description, port: address.port)
    server.streamLimit = run.random.choice([2, 100, 100])
    server.onRequest = { [unowned self] in serve($0) }
    server.onStream = { [unowned self] in serveTunnel($0) }
  }

  private func serve(_ exchange: ServerExchange) {
    guard let task = run.task(numbered: Int(exchange.path.dropFirst())) else {
      return run.invariants.report("\(target) got a request for \(exchange.path), which nobody sent")
    }
    let isFaulty = run.hasFaults && run.random.chance(oneIn: 3)
    var behaviour = run.random.choice(isFaulty ? Behaviour.allCases : Behaviour.harmless)
    // Large uploads are rare, and what is special about them shows only in a retry.
    if run.hasFaults, task.upload.count > 200_000, task.arrivals.isEmpty { behaviour = .resetAfterRequest }
    if behaviour == .refuseStream, !exchange.isOverHTTP2 { behaviour = .answer }
    run.note("\(task.name) arrives at \(server.address), which will \(behaviour)")
    task.arrivals.append(RandomTask.Arrival(stream: exchange, isHandled: behaviour != .refuseStream))
    run.invariants.checkArrival(of: task, at: target, address: server.address)
    readSlowlyAtTimes(exchange)

    switch behaviour {
    case .refuseStream: exchange.refuseStream()
    case .resetAtOnce: run.simulation.after(.seconds(0), exchange.connection.reset)
    case .closeAtOnce: exchange.connection.finishWriting()
    case .hang: break
    default:
      exchange.onEvent = { [unowned self] in
        guard exchange.hasEnded else { return }
        exchange.onEvent = nil
        run.simulation.after(run.random.delay(upToMilliseconds: 40)) { self.respond(to: exchange, task, behaviour) }
      }
    }
  }

  private func respond(to exchange: ServerExchange, _ task: RandomTask, _ behaviour: Behaviour) {
    guard behaviour != .resetAfterRequest else { return exchange.connection.reset() }
    if behaviour == .answerWithPush {
      let scheme = target.kind == .https ? "https" : "http"
      exchange.push("\(scheme)://\(target.host)/pushed/\(task.number)")?.respond(body: task.pushedBody)
    }
    exchange.beginResponse(length: task.hasLengths ? task.download.count : nil, headers: ["Task": "\(task.number)"])

    guard [.resetDuringResponse, .abortDuringResponse, .hangDuringResponse].contains(behaviour) else {
      return exchange.sendInPieces(task.download) {
        exchange.endResponse()
        if behaviour == .answerAndDrain { exchange.connection.drain() }
      }
    }
    exchange.sendInPieces(Array(task.download.prefix(run.random.number(0...task.download.count))))
    guard behaviour != .hangDuringResponse else { return }
    let delay = run.random.delay(upToMilliseconds: 20)
    run.simulation.after(delay, behaviour == .resetDuringResponse ? exchange.connection.reset : exchange.close)
  }

  /// Waits for the greeting that names the task, and then sends its download.
  private func serveTunnel(_ stream: PeerStream) {
    readSlowlyAtTimes(stream)
    stream.onEvent = { [unowned self] in
      guard stream.received.count >= 32 else { return }
      stream.onEvent = nil
      guard let task = run.task(numbered: Int(String(decoding: stream.received.prefix(32), as: UTF8.self))) else {
        return run.invariants.report("a tunnel began with bytes that nobody sent")
      }
      run.note("\(task.name) arrives at \(server.address)")
      task.arrivals.append(RandomTask.Arrival(stream: stream, isHandled: true))
      run.invariants.checkArrival(of: task, at: target, address: server.address)
      stream.sendInPieces(task.download) { stream.finish() }
      if run.hasFaults, run.random.chance(oneIn: 4) {
        run.simulation.after(run.random.delay(upToMilliseconds: 30), stream.close)
      }
    }
  }

  private func readSlowlyAtTimes(_ stream: PeerStream) {
    guard run.random.chance(oneIn: 5) else { return }
    stream.pauseReading()
    run.simulation.after(run.random.delay(upToMilliseconds: 200), stream.resumeReading)
  }
}
