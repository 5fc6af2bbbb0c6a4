import FoundationEssentials
import Glibc
import SallyportClient
import SallyportConfiguration
import SallyportWire

extension Command {
  static let fetch = Command(
    name: "fetch", summary: "Fetch URLs through a gateway, and show where the time went",
    operands: [Operand(name: "URL...", help: "Fetched in turn, on one connection to the gateway")],
    options: Option.client + [.caCert] + FetchPlan.options,
    example: "sallyport fetch --store ~/.sallyport https://wiki.corp.example/", run: asyncCommand(runFetch))
}

private func runFetch(_ arguments: Arguments) async throws(CommandFailure) {
  let plan = try FetchPlan(arguments)
  let (session, _) = try await arguments.session(plan.configuration)
  var hasFailed = false
  for request in plan.requests {
    let task = session.task(with: request)
    let bar = plan.isQuiet ? nil : ProgressBar(for: task, sharingTerminalWithBody: plan.printsBodies)
    var failure: CommandFailure?
    do {
      let response = try await transfer(task, as: plan)
      let isMissing = plan.output != nil && !(200..<300).contains(response.status)
      if isMissing || (plan.failsOnError && response.status >= 400) {
        throw CommandFailure.failed("the server answered \(response.status)")
      }
    } catch {
      failure = CommandFailure(error, about: plan.requests.count > 1 ? request.url.absoluteString : nil)
    }
    await bar?.finish()
    if let metrics = task.metrics {
      if arguments.has(.json) {
        try Terminal.print(encodedJSON: metrics.json.utf8)
      } else if !plan.isQuiet {
        Terminal.note(Waterfall(metrics).text)
      }
    }
    if let failure { Terminal.note(failure.message) }
    hasFailed = hasFailed || failure != nil
  }
  if hasFailed { throw .alreadyReported }
}

private func transfer(_ task: SessionTask, as plan: FetchPlan) async throws -> Response {
  if let output = plan.output { return try await task.download(to: .path(output)) }
  let response = try await task.response()
  if plan.printsHeads {
    for line in ["\(response.status)"] + response.headers.map({ "\($0.name): \($0.value)" }) + [""] {
      try Terminal.print(line.printable)
    }
  }
  for try await chunk in task where plan.printsBodies {
    guard write(bytes: Array(chunk), to: STDOUT_FILENO) else {
      throw CommandFailure.failed("cannot write the body: \(systemError)")
    }
  }
  return response
}
