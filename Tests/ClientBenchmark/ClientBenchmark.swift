import FoundationEssentials
import Glibc
import SallyportClient

/// What to measure. Benchmarks/workloads/client.py writes it as JSON, and names the file as the only argument.
struct Plan: Decodable {
  struct Activation: Decodable {
    let store: String
    let user: String
    let accessKey: String
  }

  let gateway: URL
  let caFile: String
  let token: String
  /// If present, the requests are made as a device, and not with the token.
  let activation: Activation?
  /// What is fetched once at the start. It opens the connections, and may set a cookie.
  let firstURL: URL
  let url: String
  /// The file that each response must equal.
  let bodyFile: String
  /// If present, each response is saved there. The caller then checks the file.
  let destination: String?
  let warmUpCount: Int
  let count: Int
}

/// What was measured, and what shows that the requests were of the intended kind.
struct Report: Encodable {
  let cpuSeconds: Double
  /// The fetch type and status of each entry in the record of one more request.
  let transactions: [String]
  let cipherSuite: String?
  /// The cookie that the server says it got with that request.
  let cookie: String?
}

struct WrongResponse: Error {
  let status: Int
}

/// An app that makes one request after another, and prints the CPU time that they took. It uses only the public API.
@main struct ClientBenchmark {
  let plan: Plan
  let session: Session
  let expectedBody: Data

  static func main() async {
    do {
      let text = try Data(contentsOf: URL(filePath: CommandLine.arguments[1]))
      let report = try await ClientBenchmark(JSONDecoder().decode(Plan.self, from: text)).run()
      print(String(decoding: try JSONEncoder().encode(report), as: UTF8.self))
    } catch {
      print(error)
      exit(1)
    }
  }

  init(_ plan: Plan) async throws {
    self.plan = plan
    expectedBody = plan.destination == nil ? try Data(contentsOf: URL(filePath: plan.bodyFile)) : Data()
    var configuration = SessionConfiguration()
    configuration.trust = try Trust(contentsOfFile: plan.caFile)
    configuration.plainHTTPHosts = ["*"]
    let gateway = Gateway(plan.gateway, trust: configuration.trust)
    if let activation = plan.activation {
      let device = try await Device.activate(
        store: activation.store, password: "benchmark", gateway: gateway, user: activation.user,
        accessKey: activation.accessKey, app: "com.example.benchmark")
      session = Session(device: device, configuration: configuration)
    } else {
      session = Session(gateway: gateway, credential: .token(plan.token), configuration: configuration)
    }
  }

  func run() async throws -> Report {
    _ = try await session.data(from: plan.firstURL)
    for _ in 0..<plan.warmUpCount { try await fetch() }
    let before = cpuSeconds()
    for _ in 0..<plan.count { try await fetch() }
    let spent = cpuSeconds() - before

    let task = session.task(with: Request(url: plan.destination == nil ? try parsedURL() : plan.firstURL))
    let (_, response) = try await task.data()
    let transactions = task.metrics?.transactionMetrics ?? []
    return Report(
      cpuSeconds: spent, transactions: transactions.map { "\($0.resourceFetchType) \($0.status ?? 0)" },
      cipherSuite: transactions.last?.negotiatedTLSCipherSuite, cookie: response.headers["Seen-Cookie"])
  }

  private func fetch() async throws {
    let request = Request(url: try parsedURL())
    if let destination = plan.destination {
      let response = try await session.download(for: request, to: .path(destination))
      guard response.status == 200 else { throw WrongResponse(status: response.status) }
    } else {
      let (body, response) = try await session.data(for: request)
      guard response.status == 200, body == expectedBody else { throw WrongResponse(status: response.status) }
    }
  }

  /// Parses the URL for each request, as curl does.
  private func parsedURL() throws -> URL {
    guard let url = URL(string: plan.url) else { throw CocoaError(.formatting) }
    return url
  }

  /// Returns the user and system time of all the process's threads.
  private func cpuSeconds() -> Double {
    var time = timespec()
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time)
    return Double(time.tv_sec) + Double(time.tv_nsec) / 1e9
  }
}
