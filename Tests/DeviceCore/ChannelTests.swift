import FoundationEssentials
import SallyportDeviceProtocol
import Testing

@testable import SallyportDeviceCore

/// One of an app's loops over a channel.
private struct AppLoop {
  let cursor: ChannelCursor
  let reader: ChannelReader
  private let position: DeliveryTracker
  private let clock: SimulatedScheduler

  /// Without a cursor, it starts with only what is in the store.
  init(on device: SimulatedDevice, cursor: ChannelCursor? = nil) {
    self.cursor =
      cursor ?? ChannelCursor(name: "mail", status: UnlockedValue(ChannelCursor.Status()), storage: device.storage)
    position = DeliveryTracker(in: self.cursor, unhandled: UnlockedValue<DeliveryTracker.Delivery?>(nil))
    reader = ChannelReader(at: position, on: device.runtime)
    clock = device.clock
  }

  func startNext() -> PendingCall<ChannelReader.Event?> { clock.start { try await reader.next() } }
  func next() throws -> ChannelReader.Event? { try startNext().value() }

  func leave() {
    position.commit()
    reader.leave()
    clock.runUntilIdle()
  }
}

private func message(_ text: String) -> ChannelReader.Event { .message(Data(text.utf8)) }
private func opened(_ token: String) -> ChannelReader.Event { .opened(token: token, host: "push.test") }

/// Each test starts with an open channel whose token is `t1`.
@Suite struct ChannelTests {
  private let device: SimulatedDevice
  private let loop: AppLoop

  init() throws {
    device = try SimulatedDevice.connected()
    loop = AppLoop(on: device)
    try #require(try loop.next() == opened("t1"))
  }

  private var gateway: MemoryGateway { device.gateway }
  private var queuedIDs: [Int]? { gateway.queues["t1"]?.map(\.id) }
  private var acknowledgements: [MemoryGateway.Call] { gateway.calls(to: .acknowledge(token: "t1")) }

  private func push(_ texts: String...) {
    for (index, text) in texts.enumerated() { gateway.push(text, id: index + 1, to: "t1") }
  }

  private func loopInNewProcess() throws -> AppLoop {
    device.restart()
    try device.unlock()
    return AppLoop(on: device)
  }

  @Test func aMessageIsHandledOnlyWhenTheNextIsAskedFor() throws {
    push("a", "")
    #expect(try loop.next() == message("a"))
    #expect(queuedIDs == [1, 2] && device.storage.storedChannel?.handledID == 0)
    #expect(try loop.next() == message(""))
    #expect(queuedIDs == [2] && device.storage.storedChannel?.handledID == 1)
  }

  @Test func aGapInTheIDsMovesTheCursorPastIt() throws {
    gateway.push("a", id: 3, to: "t1")
    gateway.push("b", id: 9, to: "t1")
    #expect(try [loop.next(), loop.next()] == [message("a"), message("b")])
    try device.clock.run { try await loop.reader.acknowledge() }
    #expect(acknowledgements.map(\.body) == [#"{"id":3}"#, #"{"id":9}"#])
  }

  @Test func aLostConnectionRepeatsNothingEvenIfNoAcknowledgementArrived() throws {
    gateway.failures = [(.acknowledge(token: "t1"), .unreachable)]
    push("a")
    #expect(try loop.next() == message("a"))
    let next = loop.startNext()
    gateway.endStreams(with: .reset)
    gateway.push("b", id: 2, to: "t1")
    device.clock.advance(by: 1)
    #expect(try next.value() == message("b"))
    #expect(gateway.calls(to: .channelEvents(token: "t1")).map(\.body) == ["0", "1"])
    #expect(loop.cursor.status.state == .open)
  }

  @Test func aRestartRepeatsOnlyTheMessageThatWasBeingHandled() throws {
    gateway.failures = [(.acknowledge(token: "t1"), .unreachable)]
    push("handled", "being handled", "waiting")
    #expect(try [loop.next(), loop.next()] == [message("handled"), message("being handled")])
    let again = try loopInNewProcess()
    #expect(try (0..<3).map { _ in try again.next() } == [opened("t1"), message("being handled"), message("waiting")])
  }

  @Test func leavingCountsTheLastMessageAsHandledAndNoOther() throws {
    push("a", "b")
    #expect(try loop.next() == message("a"))
    loop.leave()
    #expect(queuedIDs == [2] && device.storage.storedChannel?.handledID == 1)
    #expect(gateway.openStreams(at: .channelEvents(token: "t1")).isEmpty)
  }

  @Test func withAFullStoreTheAcknowledgementAlonePreventsARepeat() throws {
    device.storage.failsToWrite = true
    push("a", "b")
    #expect(try [loop.next(), loop.next()] == [message("a"), message("b")])
    let again = try loopInNewProcess()
    #expect(try [again.next(), again.next()] == [opened("t1"), message("b")])
  }

  @Test func oneAcknowledgementCoversAllThatWasHandledDuringTheLast() throws {
    gateway.responses.close()
    push("a", "b", "c", "d")
    for _ in 0..<4 { _ = try loop.next() }
    gateway.responses.open()
    #expect(acknowledgements.map(\.body) == [#"{"id":1}"#, #"{"id":3}"#])
  }

  @Test func aFailedAcknowledgementIsRepeatedWithBackoff() throws {
    gateway.failures = [(.acknowledge(token: "t1"), .unreachable)]
    push("a")
    _ = try loop.next()
    _ = loop.startNext()
    device.clock.advance(by: 1)
    gateway.failures = []
    device.clock.advance(by: 100)
    #expect(acknowledgements.map(\.time) == [0, 0.25, 0.75, 1.75] && queuedIDs == [])
  }

  @Test func itsBackoffEndsWhenTheDeviceReachesTheGatewayAgain() throws {
    let next = loop.startNext()
    gateway.goDown()
    device.clock.advance(by: 40)
    push("a")
    gateway.outage = nil
    _ = try device.routeMode()
    #expect(try next.value() == message("a"))
  }

  @Test func unknownAndMalformedEventsAreSkipped() throws {
    let next = loop.startNext()
    gateway.emit(ServerSentEvent(.init(rawValue: "later")), on: "t1")
    gateway.emit(ServerSentEvent(.message, data: Array("YQ==".utf8)), on: "t1")
    gateway.emit(ServerSentEvent(.message, id: "1", data: Array("!".utf8)), on: "t1")
    gateway.emit(ServerSentEvent(.pingFailed, data: Array("601".utf8)), on: "t1")
    #expect(try next.value() == .pingFailed(reason: 601))
  }

  @Test func aMessageThatFindsTheDeviceLockedComesAfterTheUnlock() throws {
    gateway.update { $0.idleLock = 100 }
    let next = loop.startNext()
    device.clock.advance(by: 100)
    push("a")
    device.clock.advance(by: 100)
    #expect(next.isWaiting)
    try device.unlock()
    #expect(try next.value() == message("a"))
  }

  @Test func theServersCloseEndsTheLoopAndTheNextGetsANewToken() throws {
    let next = loop.startNext()
    gateway.closeChannel("t1")
    #expect(try [next.value(), loop.next()] == [.closed(token: "t1"), nil])
    #expect(loop.cursor.status.state == .closed && device.storage.storedChannel == nil)
    #expect(try AppLoop(on: device, cursor: loop.cursor).next() == opened("t2"))
  }

  @Test func aTokenThatWasClosedWhileTheAppWasOffIsNotAnnouncedAsOpen() throws {
    gateway.closeChannel("t1")
    #expect(try loopInNewProcess().next() == .closed(token: "t1"))
  }

  @Test func offlineAStoredTokenIsAnnouncedButANewChannelFails() throws {
    gateway.goDown()
    #expect(try loopInNewProcess().next() == opened("t1"))
    device.storage.storedChannel = nil
    let fresh = AppLoop(on: device)
    #expect(throws: SimulatedError.unreachable) { try fresh.next() }
    #expect(try fresh.next() == nil && fresh.cursor.status.state == .failed)
  }

  @Test func aWipeClosesItOnlyOnceTheStoreIsErased() throws {
    let next = loop.startNext()
    device.clock.blockingWork.close()
    gateway.update { $0.state = .wiped }
    gateway.closeChannel("t1", with: .channelClosedByWipe)
    #expect(next.isWaiting && loop.cursor.status.state == .open)
    device.clock.blockingWork.open()
    device.clock.advance(by: 0.25)
    #expect(try next.value() == .closed(token: "t1") && device.storage.isWiped)
  }

  @Test func aLoopThatOutlastsItsChannelLeavesTheNextOneAlone() throws {
    push("old")
    #expect(try loop.next() == message("old"))
    try device.clock.run { try await loop.reader.close() }
    #expect(try AppLoop(on: device, cursor: loop.cursor).next() == opened("t2"))
    #expect(try loop.next() == .closed(token: "t1"))
    #expect(device.storage.storedChannel == StoredChannel(device: "d1", token: "t2", host: "push.test"))
    #expect(loop.cursor.status.state == .open)
  }

  @Test func aStoreThatIsActivatedAgainOpensAChannelOfItsOwn() throws {
    try device.activate(replacing: true)
    #expect(try loopInNewProcess().next() == opened("t2"))
  }

  @Test func cancellingTheLoopLeavesTheChannelOpen() throws {
    let next = loop.startNext()
    next.task?.cancel()
    device.clock.runUntilIdle()
    #expect(try next.value() == nil && loop.cursor.status.state == .open)
  }
}
