import FoundationEssentials
import SallyportAgent
import SallyportClient
import SallyportConfiguration
import SallyportWire

extension Command {
  static let diagnose = Command(
    name: "diagnose", summary: "Try each hop from this device to a server, and say what is wrong and what to do",
    operands: [Operand(name: "HOST:PORT", help: "The server, or its https:// URL; a bare host means port 443")],
    options: Option.client + [.caCert, .json],
    example: "sallyport diagnose --store ~/.sallyport wiki.corp.example:443", run: asyncCommand(runDiagnose))
}

@NetworkActor private func runDiagnose(_ arguments: Arguments) async throws(CommandFailure) {
  let text = arguments.operands[0]
  let origin = text.contains("://") ? URL(string: text).flatMap { try? HTTPURL($0).origin } : nil
  let named = origin?.server ?? Endpoint(text, defaultPort: 443)
  let server = if let named { named } else { try arguments.server(text) }
  let (session, unlockError) = try await arguments.sessionForDiagnosis()

  let diagnosis = Diagnosis(of: server, expectingTLS: origin?.scheme == .https || server.port == 443, in: session) {
    // If stdout is broken, printing the verdict says so.
    if !arguments.has(.json) { try? Terminal.print($0.line) }
  }
  let report = await diagnosis.run(unlockError: unlockError)
  if arguments.has(.json) {
    try Terminal.print(json: report)
  } else {
    let id = report.gatewayId.map { ", id \($0)" } ?? ""
    try Terminal.print("")
    try Terminal.print("Verdict (\(report.verdict)\(id)): \(report.summary)".printable)
    if let remedy = report.remedy { try Terminal.print("Remedy: \(remedy)") }
  }
  guard report.isGood else { throw .alreadyReported }
}

extension Arguments {
  /// Makes the session. If the device's state keeps it from unlocking, that error is returned for the report.
  fileprivate func sessionForDiagnosis() async throws(CommandFailure) -> (Session, unlockError: ClientError?) {
    guard has(.store) else { return (try await session().0, nil) }
    var configuration = SessionConfiguration()
    configuration.trust = try trust(in: .caCert)
    let device = try lockedDevice()
    var unlockError: ClientError?
    do { try await unlockWithSecret(device) } catch {
      guard let error = error as? ClientError else { throw CommandFailure(error) }
      unlockError = error
    }
    return (Session(device: device, configuration: configuration), unlockError)
  }
}

extension DiagnosisReport.Step {
  fileprivate var line: String {
    let width = DiagnosisReport.Hop.allCases.map(\.rawValue.count).max() ?? 0
    func padded(_ text: String, to width: Int) -> String { text + String(repeating: " ", count: width - text.count) }
    return "\(padded(result.rawValue, to: 7))  \(padded(hop.rawValue, to: width))  \(detail.printable)"
  }
}
