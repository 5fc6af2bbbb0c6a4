import FoundationEssentials
import SallyportClient
import Synchronization
import Testing

/// A list that handlers on any thread add to.
final class Recorded<Element: Sendable>: Sendable {
  private let storage: Mutex<[Element]> = Mutex([])

  var all: [Element] { storage.withLock { $0 } }

  func append(_ element: Element) {
    storage.withLock { $0.append(element) }
  }
}

/// A session whose requests never leave the process: a responder gives them the answers, in their order.
struct RespondingSession {
  struct Answer: Sendable {
    var status = 200
    var headers: HeaderFields = [:]
    var body = ""
    var error: (any Error)?

    static func redirect(to location: String, status: Int = 302) -> Answer {
      Answer(status: status, headers: ["Location": location])
    }
  }

  static let url = URL(string: "https://app.test/path")!

  let session: Session
  let requests = Recorded<Request>()

  init(_ answers: Answer..., configure: (inout SessionConfiguration) throws -> Void = { _ in }) {
    var configuration = SessionConfiguration()
    configuration.responders = [
      Responder { [requests] request in
        let answer = try #require(answers.dropFirst(requests.all.count).first, "there is one request too many")
        requests.append(request)
        if let error = answer.error { throw error }
        return (Data(answer.body.utf8), Response(url: request.url, status: answer.status, headers: answer.headers))
      }
    ]
    #expect(throws: Never.self) { try configure(&configuration) }
    session = Session(gateway: Gateway(urls: []), credential: .token("unused"), configuration: configuration)
  }

  func task() -> SessionTask {
    session.task(with: Request(url: Self.url))
  }

  /// Returns the value of a header in each request so far.
  func sent(_ name: String) -> [String?] {
    requests.all.map { $0.headers[name] }
  }
}

extension AsyncSequence {
  func collected() async throws -> [Element] {
    try await reduce(into: []) { $0.append($1) }
  }
}

/// Returns the code of the `ClientError` that `call` throws, and records an issue if it throws none.
func clientErrorCode(sourceLocation: SourceLocation = #_sourceLocation, of call: () async throws -> Any) async
  -> ClientError.Code?
{
  await #expect(throws: ClientError.self, sourceLocation: sourceLocation) { try await call() }?.code
}
