import SallyportConfiguration
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

extension RunningGateway {
  /// Saves this node's latest history, and then responds with the JSON that `job` makes of the registry's.
  func readHistory(respondingTo request: LocalRequest, _ job: @escaping @Sendable (HistoryReader) throws -> [UInt8])
    throws(LocalRequestError)
  {
    let location = try snapshot.registry().database
    guard snapshot.configuration.history != nil, let historyWriter = control.historyWriter else {
      throw LocalRequestError(404, "No history is kept, because the configuration says `history: off`.")
    }
    historyWriter.saveUpToNow { [self] in
      runReport(respondingTo: request) { try job(HistoryReader(at: location)) }
    }
  }

  /// Runs a job that may take seconds on a thread for reports, and responds with the JSON that it returns.
  func runReport(respondingTo request: LocalRequest, _ job: @escaping @Sendable () throws -> [UInt8]) {
    let reply = loop.threadSafeCallback { (result: Result<[UInt8], LocalRequestError>) in
      request.catchingErrors { () throws(LocalRequestError) in
        let line = try result.get() + [.lineFeed]
        request.respond(type: "application/json", body: line.span)
      }
    }
    let isQueued = control.reportThreads.submit(for: request.actor) {
      let result = Result(catching: job).mapError { error in
        error as? LocalRequestError ?? LocalRequestError(503, "There is no report: \(error).")
      }
      reply(result)
    }
    if !isQueued { request.fail(with: .busy) }
  }
}
