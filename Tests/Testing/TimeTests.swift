import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

@Suite(.timeLimit(.minutes(1))) struct SimulatedTimeTests {
  @Test func theClockStandsStillUntilItIsMoved() async throws {
    let start = Date(timeIntervalSince1970: 1_000_000_000)
    let simulation = try Simulation(date: start)
    #expect(try await simulation.makeDevice().state == .authorized)
    #expect(simulation.date == start)
    await simulation.advance(by: .seconds(90))
    #expect(simulation.date == start + 90)
  }

  @Test func theIdleLockCountsFromTheLastActivity() async throws {
    let (simulation, device, session) = try await Simulation.started()
    await simulation.setIdleLock(after: .seconds(300))
    await simulation.advance(by: .seconds(299))
    _ = try await session.text()
    await simulation.advance(by: .seconds(299))
    device.noteActivity()
    await simulation.advance(by: .seconds(299))
    #expect(device.state == .authorized)
    await simulation.advance(by: .seconds(1))
    #expect((device.state, device.store.isUnlocked) == (.idleLocked, false))
    try await device.unlock(password: Simulation.password)
    #expect(try await session.text() == "hello")
  }

  @Test func theOfflineLockCountsOnlyTimeWithoutAGateway() async throws {
    let (simulation, device, _) = try await Simulation.started()
    await simulation.setOfflineLock(after: .seconds(3600))
    await simulation.advance(by: .seconds(10 * 365 * 86400))
    await simulation.goOffline()
    await simulation.advance(by: .seconds(3599))
    #expect(device.state == .authorized)
    await simulation.advance(by: .seconds(1))
    #expect(device.state == .offlineLocked)
    #expect(await failure { try await device.unlock(password: Simulation.password) } == .offlineTooLong)
    await simulation.goOnline()
    try await device.unlock(password: Simulation.password)
    #expect(device.state == .authorized)
  }

  @Test func aRequestTimesOutByTheSimulatedClock() async throws {
    let (simulation, _, session) = try await Simulation.started()
    simulation.respond(to: page, with: .noAnswer)
    let task = session.task(with: Request(url: url(page)))
    async let code = failure { try await task.data() }
    try await simulation.nextRequest()
    await simulation.advance(by: .seconds(59))
    #expect(task.metrics == nil)
    await simulation.advance(by: .seconds(1))
    #expect(await code == .timedOut)
  }

  @Test(arguments: [(5, nil), (59, nil), (61, ClientError.Code.timedOut)])
  func oneLongStepKeepsAResponseAndATimeoutInTheirOrder(delay: Int, expected: ClientError.Code?) async throws {
    let (simulation, _, session) = try await Simulation.started()
    simulation.respond(to: page, with: .text("late").delayed(by: .seconds(delay)))
    async let code = failure { try await session.text() }
    try await simulation.nextRequest()
    await simulation.advance(by: .seconds(3600))
    #expect(await code == expected)
  }

  @Test(arguments: [100, 300, 700]) func aDelayIsExactThoughTheClockMovesWhileTheScriptRuns(milliseconds: Int)
    async throws
  {
    let simulation = try Simulation(date: Date(timeIntervalSince1970: 1_800_000_000))
    simulation.respond(to: page) { [unowned simulation] _ in
      await simulation.advance(by: .milliseconds(milliseconds))
      return .text("late").delayed(by: .milliseconds(milliseconds))
    }
    #expect(try await Session(device: simulation.makeDevice()).text() == "late")
    withExtendedLifetime(simulation) {}
  }

  @Test func cachedResponsesAndCookiesAge() async throws {
    let (simulation, _, session) = try await Simulation.started()
    simulation.respond(
      to: page, with: .text("hello", headers: ["Cache-Control": "max-age=60", "Set-Cookie": "id=1; Max-Age=120"]))
    simulation.respond(to: "https://wiki.test/other", with: .text("other"))
    _ = try await session.text()
    await simulation.advance(by: .seconds(59))
    _ = try await session.text()
    #expect(simulation.requests.count == 1)
    await simulation.advance(by: .seconds(1))
    _ = try await session.text()
    await simulation.advance(by: .seconds(120))
    _ = try await session.text("https://wiki.test/other")
    #expect(simulation.requests.map { $0.headers["Cookie"] } == [nil, "id=1", nil])
  }
}
