import FoundationEssentials
import SallyportDeviceCore
import Testing

@testable import SallyportClient

/// A clock whose timers fire at once, and which notes how long each was to wait.
private struct ImmediateClock: ClientClock {
  private final class Timer: DeviceTimer {
    let delays: Recorded<Duration>

    init(delays: Recorded<Duration>) {
      self.delays = delays
    }

    func start(after delay: Duration, action: @escaping () -> Void) {
      delays.append(delay)
      action()
    }

    func cancel() {}
  }

  let date = Date()
  let delays = Recorded<Duration>()

  @NetworkActor func makeTimer() -> any DeviceTimer { Timer(delays: delays) }
}

@Suite struct EventSourceTests {
  private typealias Answer = RespondingSession.Answer

  private let clock = ImmediateClock()
  private let url = RespondingSession.url
  private let noMore = Answer(status: 204)

  private func stream(_ body: String) -> Answer {
    Answer(headers: ["Content-Type": "Text/Event-Stream; charset=utf-8"], body: body)
  }

  private func reconnecting(to server: RespondingSession, headers: HeaderFields = [:]) -> EventSource {
    var source = server.session.events(for: Request(url: url, headers: headers), reconnects: true)
    source.clock = clock
    return source
  }

  @Test func withoutReconnectingTheEventsEndWithTheBody() async throws {
    let server = RespondingSession(stream("id: 1\nevent: sum\ndata: [1,\ndata: 2]\n\ndata: b\n\ndata: cut"))
    let events = try await server.session.events(from: url).collected()

    #expect(events == [.init(type: "sum", data: "[1,\n2]", id: "1"), .init(data: "b", id: "1")])
    #expect(try events[0].decoded([Int].self) == [1, 2])
    #expect(throws: DecodingError.self) { try events[1].decoded(Int.self) }
    #expect(server.sent("Accept") == ["text/event-stream"])
  }

  @Test func itReconnectsWithTheLastIDAfterTheServersRetryTime() async throws {
    let server = RespondingSession(
      stream("data: a\n\nid: 1\n\nid: 2\ndata: cut"), stream("retry: 9000\ndata: b\n\n"), stream("id\ndata: c\n\n"),
      stream("retry: 900000000000000000\n"), noMore)
    let events = try await reconnecting(to: server, headers: ["Last-Event-ID": "0"]).collected()

    #expect(events == [.init(data: "a", id: "0"), .init(data: "b", id: "1"), .init(data: "c")])
    #expect(server.sent("Last-Event-ID") == ["0", "1", "1", nil, nil])
    #expect(clock.delays.all == [.seconds(3), .seconds(9), .seconds(9), .seconds(86400)])
  }

  @Test func attemptsThatFailAreSpacedOutEvenIfTheServerAsksForNoDelay() async throws {
    let down = Answer(error: ClientError(.gatewayUnreachable, "down"))
    let server = RespondingSession(stream("retry: 0\n"), down, down, down, stream("data: back\n\n"), noMore)

    #expect(try await reconnecting(to: server).collected() == [.init(data: "back")])
    #expect(clock.delays.all.count == 5)
    for (delay, longest) in zip(clock.delays.all, [250, 500, 1000, 2000, 250]) {
      #expect((.milliseconds(longest / 2) ... .milliseconds(longest)).contains(delay))
    }
  }

  @Test func aFirstRequestThatFailsIsReportedAndSoIsAnErrorThatWaitingWillNotCure() async {
    let unreachable = RespondingSession(Answer(error: ClientError(.gatewayUnreachable, "down")))
    #expect(await clientErrorCode { try await reconnecting(to: unreachable).collected() } == .gatewayUnreachable)

    let blocked = RespondingSession(stream(""), Answer(error: ClientError(.deviceBlocked, "blocked")))
    #expect(await clientErrorCode { try await reconnecting(to: blocked).collected() } == .deviceBlocked)
  }

  @Test(arguments: ["timed_out", "connection_refused", "destination_ip_unroutable", "shutdown", "rate_limited"])
  func itReconnectsAfterAFailureThatMayPass(code: String) async throws {
    let failure = Answer(error: ClientError(.init(rawValue: code), "not now"))
    let server = RespondingSession(stream(""), failure, stream("data: back\n\n"), noMore)
    #expect(try await reconnecting(to: server).collected() == [.init(data: "back")])
  }

  @Test func aWrongStatusIsAnErrorWithTheStartOfTheBody() async {
    let server = RespondingSession(stream(""), Answer(status: 503, body: String(repeating: "x", count: 70_000)))
    let error = await #expect(throws: ResponseError.self) { try await reconnecting(to: server).collected() }

    #expect(error?.kind == .unexpectedStatus)
    #expect(error?.response.status == 503)
    #expect(error?.body.count == 65_536)
  }

  @Test(arguments: [nil, "text/html", "text/event-streams"]) func aWrongContentTypeIsAnError(type: String?) async {
    var page = Answer(body: "data: a\n\n")
    page.headers["Content-Type"] = type
    let error = await #expect(throws: ResponseError.self) {
      try await reconnecting(to: RespondingSession(page)).collected()
    }

    #expect(error?.kind == .unexpectedContentType)
    #expect(error?.description == "\(url) answered with status 200 and the wrong content type: \(type ?? "none")")
  }

  @Test func aTaskWhoseBodyIsNoEventStreamSaysSoInItsRecord() async {
    let task = RespondingSession(Answer(body: "page")).task()
    await #expect(throws: ResponseError.self) { try await task.events.collected() }
    #expect(task.metrics?.outcome == "http_protocol_error")
  }

  @Test func anEventOverTheLimitEndsTheEvents() async throws {
    let session = RespondingSession(stream("data: a\n\ndata: 1234\ndata: 5678\ndata: 9\n\n")).session
    var events = session.events(for: Request(url: url), reconnects: true, maximumEventSize: 10).makeAsyncIterator()

    #expect(try await events.next()?.data == "a")
    #expect(await clientErrorCode { try await events.next() as Any } == .tooLarge)
    #expect(try await events.next() == nil)
  }
}
