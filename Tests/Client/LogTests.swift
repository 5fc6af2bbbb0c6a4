import FoundationEssentials
import Testing

@testable import SallyportClient

@Suite struct LogTests {
  private struct AppError: Error {
    let token = "secret"
  }

  private let events = Recorded<LogEvent>()

  @Test func aTaskIsLoggedFromStartToEndWithoutItsSecrets() async throws {
    let server = RespondingSession(
      .redirect(to: "https://other.test/next?code=secret#secret"), .redirect(to: "data:text/plain,secret"),
      .init(status: 404), .init()
    ) { $0.logHandler = events.append }
    let url = try #require(URL(string: "https://secret:secret@app.test/path?key=secret"))
    _ = try await server.session.data(for: Request(url: url, method: "PUT", headers: ["Authorization": "secret"]))
    let first = events.all

    #expect(
      first.map(\.message) == [
        "PUT https://app.test/path started", "https://app.test/path redirected with 302 to https://other.test/next",
        "https://other.test/next redirected with 302 to data:", "data: finished with status 404",
      ])
    #expect(first.map(\.kind) == [.start, .redirect, .redirect, .end])
    #expect(first.map(\.level) == [.debug, .info, .info, .info])
    #expect(first.map(\.url) == ["https://app.test/path", "https://other.test/next", "data:", "data:"])
    #expect("\(first[0])" == "task \(first[3].taskNumber): PUT https://app.test/path started")

    _ = try await server.task().data()
    #expect(events.all.last?.taskNumber != first[0].taskNumber)
  }

  @Test func aFailureIsLoggedWithoutTextThatMayHoldASecret() async {
    let quoting = ClientError(.notAllowed, "GET /path?key=secret is\r\nrefused")
    let server = RespondingSession(.init(error: AppError()), .init(error: quoting), .init(error: CancellationError())) {
      $0.logHandler = events.append
    }
    for _ in 0..<3 { await #expect(throws: (any Error).self) { try await server.task().data() } }
    let ends = events.all.filter { $0.kind == .end }

    #expect(
      ends.map(\.message) == [
        "https://app.test/path failed with an error of the type AppError",
        #"https://app.test/path failed with not_allowed: GET /path is\r\nrefused"#,
        "https://app.test/path was cancelled",
      ])
    #expect(ends.map { $0.level > .warning } == [true, true, false])
  }

  @Test func aPeersTextBecomesOneLineOfLimitedLength() {
    #expect("é\u{1B}[2J\u{85}\u{2028}\u{202E}\0".logLine == #"é\u{1B}[2J\u{0085}\u{2028}\u{202E}\0"#)
    #expect(String(repeating: "a", count: 5000).logLine == String(repeating: "a", count: 1024) + "...")
  }
}
