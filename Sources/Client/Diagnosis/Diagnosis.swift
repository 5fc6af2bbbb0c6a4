import SallyportPolicy
package import SallyportWire

/// Tries each hop between this device and a server in turn, and stops at the first that fails.
@Network package final class Diagnosis {
  let session: Session
  let server: Endpoint
  let expectsTLS: Bool
  var report: Report
  private let onStep: (Report.Step) -> Void

  package init(of server: Endpoint, expectingTLS: Bool, in session: Session, onStep: @escaping (Report.Step) -> Void) {
    self.session = session
    self.server = server
    expectsTLS = expectingTLS
    self.onStep = onStep
    report = Report(server: server.description)
  }

  var uplink: Uplink { session.router.access.uplink }

  /// - Parameter obstacle: Why the session's device would not unlock, if it wouldn't.
  package func run(despite obstacle: ClientError?) async -> Report {
    uplink.marksProbes = true
    defer { uplink.marksProbes = false }
    do throws(Finding) {
      try await examineGateways()
      let way = try await examineCredential(despite: obstacle)
      try await examineServer(by: way)
    } catch {
      note(.failed, at: error.hop, error.error.description)
      report.verdict = error.error.code.rawValue
      report.gatewayId = error.error.gatewayID
      report.summary = "\(server) can't be used from here: the \(error.hop.rawValue) is at fault."
      report.remedy = error.remedy(for: server)
    }
    return report
  }

  func note(_ result: Report.Step.Result = .ok, at hop: Report.Hop, _ detail: String) {
    let step = Report.Step(hop: hop, result: result, detail: detail)
    report.steps.append(step)
    onStep(step)
  }

  /// Runs `body` as a task of the session, which keeps the time and heeds the device's state.
  func asTask<Value: Sendable>(timeout: Duration? = nil, _ body: @escaping @Network (Job) async throws -> Value)
    async throws -> Value
  {
    let job = Job(isTunnel: true, timeout: timeout, in: session)
    defer { job.end() }
    return try await job.run { try await body(job) }
  }

  private func examineCredential(despite obstacle: ClientError?) async throws(Finding) -> ClientRoutes.RouteMode {
    if let obstacle { throw Finding(at: .credential, obstacle) }
    do {
      let way = try await asTask { [self] _ in
        // The one call that the gateway answers for every kind of credential, and only if that is in good standing.
        try await uplink.open("GET", "routes").close()
        return try await session.router.access.way(to: server, since: .now)
      }
      let names = session.router.access.names
      note(at: .credential, names.map { "the device \($0.device) of \($0.user) is authorised" } ?? "it is accepted")
      return way
    } catch let error as ClientError where [.gatewayUnreachable, .refused].contains(error.code) {
      throw Finding(at: .gatewayConnection, "gateway_unreachable", "it does not answer as a gateway does: \(error)")
    } catch {
      throw Finding(at: .credential, error)
    }
  }
}

extension Instant {
  var timeSince: String { "\(max(1, (Instant.now - self).nanoseconds / 1_000_000)) ms" }
}
