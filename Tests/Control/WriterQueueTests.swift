import SallyportRegistry
import SallyportTransport
import Testing

@testable import SallyportControl

struct WriterQueueTests {
  @Test func aFloodOfJobsIsRefusedAtItsShareAndDelaysOthersByOneTurn() throws {
    let fixture = try WriterFixture()
    let order = Locked<[String]>([])
    var refusals = 0
    var completions = 0
    func complete(_ result: Result<Void, LocalRequestError>) {
      if case .failure = result { refusals += 1 }
      completions += 1
      if completions == 5002 { fixture.loop.stop() }
    }
    func read(_ name: String) {
      fixture.registryWriter.read(
        for: fixture.loop, from: .device(name), { _ in order.withLock { $0.append(name) } }, completion: complete)
    }

    for _ in 0..<5000 { read("flood") }
    read("other")
    // It is taken although its requester is over the share.
    fixture.registryWriter.write(
      for: fixture.loop, from: .device("flood"), priority: .shuttingOut, { _ in order.withLock { $0.append("block") } },
      completion: complete)
    try fixture.run()

    #expect(refusals == 5000 - 2048)
    #expect(order.withLock { Array($0.prefix(4)) } == ["block", "flood", "other", "flood"])
  }

  @Test func aFloodOfPushesIsRefusedAtItsShareAndAnotherServerIsInTheFirstCommit() throws {
    let fixture = try WriterFixture()
    var served: [String] = []
    var refusals = 0
    for name in [String](repeating: "flood", count: 100) + ["other"] {
      // With its overhead, each counts for 1 MiB.
      fixture.channelWriter.write(for: fixture.loop, from: .server(name), size: (1 << 20) - (8 << 10)) { _ in
      } completion: { result in
        if case .failure = result { refusals += 1 } else { served.append(name) }
        if served.count + refusals == 101 { fixture.loop.stop() }
      }
    }

    try fixture.run()

    #expect(refusals == 100 - 64)
    #expect(served.firstIndex(of: "other") == 1)
    #expect(fixture.channelWriter.statistics.withLock { $0.commits } == 22)
  }

  @Test func connectionsThatWaitForTheCacheTakeNoPlaceInTheQueue() throws {
    let fixture = try WriterFixture()
    var completions = 0
    for _ in 0..<5000 {
      fixture.registryWriter.catchUp(for: fixture.loop) {
        completions += 1
        if completions == 5000 { fixture.loop.stop() }
      }
    }
    #expect(completions == 0)
    #expect(fixture.registryWriter.share.statistics == (0, 0))

    try fixture.run()

    #expect(completions == 5000)
  }

  @Test func theStreamsOfAUserWhoDoesNotReadWaitAndThoseOfAnotherDoNot() throws {
    let fixture = try WriterFixture()
    let dispatcher = ChannelDispatcher(statistics: Locked(ChannelStatistics()), unreadCapacity: 300 << 10)
    let served = Locked<[Int]>([])
    let subscribers = try ["erin", "erin", "frank"].enumerated().map { index, user in
      let subscriber = ChannelSubscriber(for: .device(user), after: 0) { event in
        if case .messages = event { served.withLock { $0.append(index) } }
      }
      dispatcher.add(subscriber, to: try fixture.makeChannel(of: user, holding: [400 << 10]))
      dispatcher.resume(subscriber, from: fixture.registry)
      return subscriber
    }
    dispatcher.update(after: .of([]), from: fixture.registry)
    #expect(served.withLock { $0 } == [0, 2])

    dispatcher.resume(subscribers[0], from: fixture.registry)
    dispatcher.update(after: .of([]), from: fixture.registry)

    #expect(served.withLock { $0 } == [0, 2, 1])
    for subscriber in subscribers { dispatcher.remove(subscriber) }
    #expect(dispatcher.unreadShare.statistics.used == 0)
  }
}
