package import SallyportClient
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportPolicy
package import SallyportWire

/// Tries each hop between this device and a server in turn, and stops at the first that fails.
@NetworkActor package final class Diagnosis {
  let session: Session
  let server: Endpoint
  let expectsTLS: Bool
  var report: DiagnosisReport
  private let onStep: (DiagnosisReport.Step) -> Void

  package init(
    of server: Endpoint, expectingTLS: Bool, in session: Session, onStep: @escaping (DiagnosisReport.Step) -> Void
  ) {
    self.session = session
    self.server = server
    expectsTLS = expectingTLS
    self.onStep = onStep
    report = DiagnosisReport(server: server.description)
  }

  var gatewayClient: GatewayClient { session.router.access.gatewayClient }

  /// Runs the checks, and returns the report.
  /// - Parameter unlockError: Why the session's device would not unlock, if it wouldn't.
  package func run(unlockError: ClientError?) async -> DiagnosisReport {
    gatewayClient.marksProbes = true
    defer { gatewayClient.marksProbes = false }
    do throws(DiagnosisFailure) {
      try await checkGateways()
      let mode = try await checkCredential(unlockError: unlockError)
      try await checkServer(by: mode)
    } catch {
      addStep(.failed, at: error.hop, error.error.description)
      report.verdict = error.error.code.rawValue
      report.gatewayId = error.error.gatewayID
      report.summary = "\(server) can't be used from here: the \(error.hop.rawValue) is at fault."
      report.remedy = error.remedy(for: server)
    }
    return report
  }

  func addStep(_ result: DiagnosisReport.Step.Result = .ok, at hop: DiagnosisReport.Hop, _ detail: String) {
    let step = DiagnosisReport.Step(hop: hop, result: result, detail: detail)
    report.steps.append(step)
    onStep(step)
  }

  /// Runs `body` as a task of the session, which applies the timeouts and the device's state.
  func asTask<Value: Sendable>(timeout: Duration? = nil, _ body: @escaping @NetworkActor (Job) async throws -> Value)
    async throws -> Value
  {
    let job = Job(isTunnel: true, timeout: timeout, in: session)
    defer { job.end() }
    return try await job.run { try await body(job) }
  }

  private func checkCredential(unlockError: ClientError?) async throws(DiagnosisFailure) -> ClientRoutes.RouteMode {
    if let unlockError { throw DiagnosisFailure(at: .credential, unlockError) }
    do {
      let mode = try await asTask { [self] _ in
        // This is the one call that the gateway answers for every kind of credential, and only if it accepts the
        // credential.
        try await gatewayClient.open(.routes).close()
        return try await session.router.access.routeMode(to: server, since: .now)
      }
      let names = session.router.access.names
      addStep(at: .credential, names.map { "the device \($0.device) of \($0.user) is authorised" } ?? "it is accepted")
      return mode
    } catch let error as ClientError where [.gatewayUnreachable, .refused].contains(error.code) {
      throw DiagnosisFailure(
        at: .gatewayConnection, "gateway_unreachable", "it does not answer as a gateway does: \(error)")
    } catch {
      throw DiagnosisFailure(at: .credential, error)
    }
  }
}

extension Instant {
  var elapsedText: String { "\(max(1, (Instant.now - self).nanoseconds / 1_000_000)) ms" }
}
