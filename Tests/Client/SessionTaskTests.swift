import FoundationEssentials
import SallyportClient
import Testing

@Suite struct SessionTaskTests {
  enum Reader: CaseIterable {
    case data, decoded, chunks, lines, events, download

    func read(_ task: SessionTask) async throws -> Any {
      switch self {
      case .data: try await task.data()
      case .decoded: try await task.decoded(Int.self)
      case .chunks: try await task.collected()
      case .lines: try await task.lines.collected()
      case .events: try await task.events.collected()
      case .download: try await task.download(to: .path("/dev/null"))
      }
    }
  }

  private let number = RespondingSession.Answer(headers: ["Content-Type": "text/event-stream"], body: "42")

  @Test(arguments: Reader.allCases, Reader.allCases)
  func aSecondReaderOfTheBodyGetsAnError(first: Reader, second: Reader) async throws {
    let task = RespondingSession(number).task()
    _ = try await first.read(task)
    #expect(await clientErrorCode { try await second.read(task) } == .bodyAlreadyRead)
    #expect(try await task.response().status == 200)
    #expect(task.metrics?.outcome == "ok")
  }

  @Test(arguments: Reader.allCases.filter { $0 != .chunks })
  func aPartOfTheBodyIsNotTakenForTheWhole(second: Reader) async throws {
    let task = RespondingSession(number).task()
    var chunks = task.makeAsyncIterator()
    #expect(try await chunks.next() == Data("42".utf8))
    #expect(await clientErrorCode { try await second.read(task) } == .bodyAlreadyRead)
    #expect(try await chunks.next() == nil)
    #expect(try await chunks.next() == nil)
  }

  @Test(arguments: Reader.allCases, Reader.allCases)
  func aReaderThatComesWhileAnotherWaitsDoesNotDisturbIt(first: Reader, second: Reader) async throws {
    let (arrivals, arrive) = AsyncStream<Void>.makeStream()
    let (permits, permit) = AsyncStream<Void>.makeStream()
    let task = RespondingSession { [number] in
      $0.responders = [
        Responder { request in
          arrive.finish()
          for await _ in permits {}
          return (Data(number.body.utf8), Response(url: request.url, headers: number.headers))
        }
      ]
    }.task()
    let reading = Task { _ = try await first.read(task) }
    for await _ in arrivals {}

    #expect(await clientErrorCode { try await second.read(task) } == .bodyAlreadyRead)
    permit.finish()
    try await reading.value
    #expect(task.progress.bytesReceived == 2)
  }

  @Test func anIteratorWhoseChunksAnotherHasTakenGetsAnError() async throws {
    let task = RespondingSession(number).task()
    var first = task.makeAsyncIterator()
    _ = try await first.next()
    #expect(try await task.collected() == [])
    #expect(await clientErrorCode { try await first.next() as Any } == .bodyAlreadyRead)
  }

  @Test(arguments: Reader.allCases) func aTaskThatHasFailedKeepsGivingItsOwnError(second: Reader) async {
    let server = RespondingSession(number) { $0.maximumDataSize = 1 }
    let task = server.task()
    #expect(server.session.configuration.maximumDataSize == 1)
    #expect(await clientErrorCode { try await task.data() } == .tooLarge)
    #expect(await clientErrorCode { try await second.read(task) } == .tooLarge)
  }

  @Test func aDownloadThatWasRefusedHasNoBodyToRead() async throws {
    let task = RespondingSession(.init(status: 404, body: "gone")).task()
    #expect(try await task.download(to: .path("/dev/null")).status == 404)
    #expect(await clientErrorCode { try await task.data() } == .bodyAlreadyRead)
  }

  @Test func eachListenerGetsTheFinalProgressHoweverLateItReads() async throws {
    let task = RespondingSession(.init(headers: ["Content-Length": "4"], body: "four")).task()
    let early = [task.progressUpdates, task.progressUpdates]
    _ = try await task.data()

    #expect(task.progress.bytesReceived == 4)
    #expect(task.progress.bytesExpectedToReceive == 4)
    for updates in early + [task.progressUpdates] { #expect(try await updates.collected() == [task.progress]) }
  }

  @Test func progressEndsWithATaskThatIsReleasedBeforeItStarts() async throws {
    let server = RespondingSession()
    let updates = server.task().progressUpdates
    #expect(try await updates.collected().map(\.bytesReceived) == [0])
    #expect(server.requests.all.isEmpty)
  }

  @Test func linesAreGivenWithoutTheirEndings() async throws {
    let session = RespondingSession(.init(status: 500, body: "\u{FEFF}one\r\n\ntwo\rlast")).session
    let (task, response) = try await session.chunks(from: RespondingSession.url)
    #expect(response.status == 500)
    #expect(await task.trailers == nil)
    #expect(try await task.lines.collected() == ["one", "", "two", "last"])
    #expect(await task.trailers == [:])
  }

  @Test func aLineOverTheLimitFailsTheTaskAfterTheLinesBeforeIt() async throws {
    let task = RespondingSession(.init(body: "one\nthree\n")).task()
    var lines = task.lines(maximumLength: 3).makeAsyncIterator()
    #expect(try await lines.next() == "one")
    #expect(await clientErrorCode { try await lines.next() as Any } == .tooLarge)
    #expect(task.metrics?.outcome == "too_large")
  }

  @Test func aSecondLoopOverLinesDoesNotSkipThoseThatTheFirstHasBuffered() async throws {
    let task = RespondingSession(.init(body: "one\ntwo\n")).task()
    #expect(try await task.lines.first { _ in true } == "one")
    #expect(await clientErrorCode { try await task.lines.collected() } == .bodyAlreadyRead)
  }
}
