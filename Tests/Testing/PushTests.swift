import FoundationEssentials
import SallyportClient
import SallyportTesting
import Testing

@Suite(.timeLimit(.minutes(1))) struct SimulatedPushTests {
  private func message(_ text: String) -> PushChannel.Event { .message(Data(text.utf8)) }

  @Test func aPushWaitsForItsChannelAndCountsAsHandledAtTheNextEvent() async throws {
    let (simulation, device, _) = try await Simulation.started()
    async let pushed: Void = simulation.push("one", channel: "mail")
    let channel = PushChannel(device: device, name: "mail")
    #expect(channel.state == .none)
    let app = Task { await channel.reduce(into: []) { $0.append($1) } }
    try await pushed
    try await simulation.waitUntilPushesAreHandled(channel: "mail")
    #expect((channel.state, channel.token) == (.open, "simulated-channel-1"))

    try await simulation.closeChannel("mail")
    #expect(await app.value.dropFirst() == [message("one"), .closed(token: "simulated-channel-1")])
    #expect(channel.state == .closed)
  }

  @Test(arguments: ["block", "offline", "idle"])
  func messagesWaitWhileTheDeviceCantTakeThem(cause: String) async throws {
    let (simulation, device, _) = try await Simulation.started()
    await simulation.setIdleLock(after: .seconds(60))
    var events = PushChannel(device: device).makeAsyncIterator()
    _ = await events.next()
    try await simulation.failPing(reason: 603)
    #expect(await events.next() == .pingFailed(reason: 603))

    switch cause {
    case "block": await simulation.block()
    case "offline": await simulation.goOffline()
    default: await simulation.advance(by: .seconds(60))
    }
    try await simulation.push(Data("one".utf8))
    try await simulation.push("two")
    await simulation.unblock()
    await simulation.goOnline()
    try await device.unlock(password: Simulation.password)
    #expect(await [events.next(), events.next()] == [message("one"), message("two")])
  }

  @Test func aWipeClosesTheChannel() async throws {
    let (simulation, device, _) = try await Simulation.started()
    var events = PushChannel(device: device).makeAsyncIterator()
    _ = await events.next()
    await simulation.wipe()
    #expect(await [events.next(), events.next()] == [.closed(token: "simulated-channel-1"), nil])
  }

  @Test func theAppAcknowledgesAndClosesItsChannel() async throws {
    let (simulation, device, _) = try await Simulation.started()
    let channel = PushChannel(device: device)
    var events = channel.makeAsyncIterator()
    _ = await events.next()
    try await simulation.push("one")
    #expect(await events.next() == message("one"))
    try await channel.acknowledge()
    try await simulation.waitUntilPushesAreHandled()
    try await channel.close()
    #expect(await events.next() == .closed(token: "simulated-channel-1"))
  }
}
