import FoundationEssentials
import SallyportClient
import SallyportTesting
import Testing

@Suite(.timeLimit(.minutes(1))) struct SimulatedServerTests {
  private struct Note: Codable, Equatable {
    let title: String
  }

  @Test func theLastScriptThatMatchesAnswers() async throws {
    let (simulation, _, session) = try await Simulation.started()
    simulation.respond(to: "https://api.test/*", with: .text("any"))
    simulation.respond(to: "https://API.test:443/notes", with: .text("notes"))
    simulation.respond(to: "https://api.test/notes?page=2", with: .text("second page"))
    simulation.respond(to: "https://api.test/notes", method: "delete", with: .text("deleted"))
    simulation.respond(to: "https://api.test", with: .text("top"))
    let expected = [
      "/x": "any", "/notes": "notes", "/notes?page=1": "notes", "/notes?page=2": "second page", "": "top",
    ]
    for (path, text) in expected { #expect(try await session.text("https://api.test\(path)") == text) }
    #expect(try await session.data(for: Request(url: url("https://api.test/notes"), method: "DELETE")).0.count == 7)
  }

  @Test func aRequestWithoutAScriptIsRefusedByName() async throws {
    let (_, _, session) = try await Simulation.started()
    let error = await #expect(throws: ClientError.self) { try await session.text("https://other.test/a?b") }
    #expect(error?.code == .notAllowed)
    #expect(error?.description == "the simulation has no response for GET https://other.test/a?b")
    #expect(await failure { try await session.text("http://wiki.test/page") } == .plaintextRefused)
  }

  @Test func aClosureSeesTheWholeRequest() async throws {
    let (simulation, _, session) = try await Simulation.started()
    simulation.respond(to: page, method: "POST") { request in
      try .json(Note(title: request.json(as: Note.self).title.uppercased()), status: 201)
    }
    let body = try JSONEncoder().encode(Note(title: String(repeating: "a", count: 1 << 20)))
    let (data, response) = try await session.upload(
      for: Request(url: url(page), headers: ["X-Trace": "7"]), from: .data(body))
    #expect(try JSONDecoder().decode(Note.self, from: data).title == String(repeating: "A", count: 1 << 20))
    #expect((response.status, response.headers["Content-Type"]) == (201, "application/json"))

    let request = try await simulation.nextRequest()
    #expect((request.method, request.url, request.headers["X-Trace"]) == ("POST", url(page), "7"))
    #expect(Set(request.headers.map(\.name)) == ["X-Trace", "Accept", "User-Agent", "Accept-Encoding"])
  }

  @Test func redirectsAndChallengesWorkAsWithARealServer() async throws {
    var configuration = SessionConfiguration()
    configuration.challengeHandler = { _ in .use(user: "erin", password: "pw") }
    let (simulation, _, session) = try await Simulation.started(configuration)
    simulation.respond(to: page, with: .redirect(to: "/private"))
    simulation.respond(to: "https://wiki.test/private") { request in
      request.headers["Authorization"].map { .text($0) }
        ?? SimulatedResponse(status: 401, headers: ["WWW-Authenticate": #"Basic realm="wiki""#])
    }
    #expect(try await session.text() == "Basic ZXJpbjpwdw==")
  }

  @Test(arguments: [
    ClientError.Code.connectionRefused, .tlsCertificateError, .gatewayUnreachable, .connectionTerminated,
  ])
  func aScriptCanFailWithAnyCode(code: ClientError.Code) async throws {
    let (simulation, _, session) = try await Simulation.started()
    simulation.respond(to: page, with: .failure(code))
    #expect(await failure { try await session.text() } == code)
    simulation.respond(to: page) { _ in throw ClientError(code, "scripted") }
    #expect(await failure { try await session.text() } == code)
  }

  @Test func aClosuresOwnErrorIsNotTakenForTheNetworks() async throws {
    let (simulation, _, session) = try await Simulation.started()
    simulation.respond(to: page) { try .json($0.json(as: Note.self)) }
    #expect(await failure { try await session.text() } == .localError)
  }

  @Test func aBodyArrivesAsTheTestYieldsIt() async throws {
    let (simulation, _, session) = try await Simulation.started()
    let (chunks, server) = AsyncThrowingStream<Data, any Error>.makeStream()
    simulation.respond(to: page, with: .stream(chunks))
    var body = try await session.chunks(for: Request(url: url(page))).0.makeAsyncIterator()
    server.yield(Data("one".utf8))
    #expect(try await body.next() == Data("one".utf8))
    server.finish(throwing: CancellationError())
    #expect(await failure { try await body.next() } == .connectionTerminated)
  }

  @Test func aClosurePlaysTheServerOfAWebSocket() async throws {
    let (simulation, _, session) = try await Simulation.started()
    simulation.acceptWebSockets(at: "wss://chat.test/*") { socket in
      try await socket.send(.text(socket.request.url.path()))
      while let message = await socket.receive(), message != .text("bye") { try await socket.send(message) }
      await socket.close(code: 4000, reason: "done")
    }
    let socket = try await session.webSocket(for: Request(url: url("wss://chat.test/room")), protocols: ["v2", "v1"])
    #expect(socket.chosenProtocol == "v2")
    try await socket.ping()
    let large = WebSocket.Message.data(Data((0..<70000).map { UInt8(truncatingIfNeeded: $0) }))
    for message in [large, .text("bye")] { try await socket.send(message) }
    #expect(try await socket.reduce(into: []) { $0.append($1) } == [.text("/room"), large])
    #expect(await socket.closure.map { "\($0.code) \($0.reason)" } == "4000 done")
  }

  @Test func eitherEndCanEndAWebSocket() async throws {
    let (simulation, _, session) = try await Simulation.started()
    simulation.acceptWebSockets(at: "wss://chat.test/") { if await $0.receive() != nil { throw CancellationError() } }
    let closed = try await session.webSocket(for: Request(url: url("wss://chat.test/")))
    await closed.close()
    #expect(await closed.closure?.code == 1000)

    let broken = try await session.webSocket(for: Request(url: url("wss://chat.test/")))
    try await broken.send(.text("break"))
    #expect(await failure { try await broken.receive() } == .connectionTerminated)
    #expect(await failure { try await session.stream(toHost: "chat.test", port: 22) } == .notAllowed)
  }

  @Test func aResponseCanHaveTrailers() async throws {
    let (simulation, _, session) = try await Simulation.started()
    var response = SimulatedResponse.text("hello")
    response.trailers = ["Checksum": "7"]
    simulation.respond(to: page, with: response)
    let task = session.task(with: Request(url: url(page)))
    _ = try await task.data()
    #expect(await task.trailers == ["Checksum": "7"])
  }

  @Test func anErrorNamesTheURLThatFailedWithoutItsPassword() async throws {
    let (simulation, _, session) = try await Simulation.started()
    simulation.respond(to: page, with: .redirect(to: "/gone?id=7"))
    let afterRedirect = await #expect(throws: ClientError.self) {
      try await session.text("https://pat:pw@wiki.test/page")
    }
    #expect(afterRedirect?.url == url("https://wiki.test/gone?id=7"))
    await simulation.block()
    let atOnce = await #expect(throws: ClientError.self) { try await session.text() }
    #expect((atOnce?.code, atOnce?.url) == (.deviceBlocked, url(page)))
  }

  @Test func aResponseToHEADHasItsLengthAndNoBody() async throws {
    let (_, _, session) = try await Simulation.started()
    let (data, response) = try await session.data(for: Request(url: url(page), method: "HEAD"))
    #expect((data.count, response.expectedLength) == (0, 5))
  }

  @Test func goingOfflineCutsRunningTasks() async throws {
    let (simulation, _, session) = try await Simulation.started()
    simulation.respond(to: "https://wiki.test/slow", with: .noAnswer)
    async let running = failure { try await session.text("https://wiki.test/slow") }
    try await simulation.nextRequest()
    await simulation.goOffline()
    #expect(await running == .connectionTerminated)
    #expect(await failure { try await session.text() } == .gatewayUnreachable)
    await simulation.goOnline()
    #expect(try await session.text() == "hello")
  }

  @Test func aSessionWithATokenIsSimulatedToo() async throws {
    let (simulation, _, _) = try await Simulation.started()
    #expect(try await Session(gateway: simulation.gateway, credential: .token("any")).text() == "hello")
    #expect(simulation.requests[0].headers["Proxy-Authorization"] == nil)
  }
}
