import SallyportTransport
import SallyportWire
import Testing

@testable import SallyportClient

/// A connection whose peer answers each PING after a number of ticks, or never.
private final class FakeConnection: MonitoredConnection {
  var isClosed = false
  var localAddress: IPAddress? = IPAddress(v4: 0x0A00_0001)
  var progress: ConnectionProgress? = ConnectionProgress()
  var roundTrip: Int? = 1
  private(set) var lastChances: [Interval] = []
  private(set) var isAborted = false
  private(set) var pingCount = 0
  private var pingAge = 0

  func checkLiveness(within timeout: Interval) { lastChances.append(timeout) }
  func abort(ifSilentFor interval: Interval) { isAborted = true }

  func sendPing() {
    progress?.awaitsPingAnswer = true
    progress?.written += 39
    progress?.acknowledged += 39
    pingCount += 1
    pingAge = 0
  }

  func tick() {
    pingAge += 1
    guard progress?.awaitsPingAnswer == true, let roundTrip, pingAge >= roundTrip else { return }
    progress?.awaitsPingAnswer = false
    progress?.received += 17
  }
}

/// The first PING is sent at the third tick.
@Suite final class LivenessMonitorTests {
  private let monitor = LivenessMonitor()
  private var connections: [FakeConnection] = []

  @discardableResult private func connect(_ configure: (FakeConnection) -> Void = { _ in }) -> FakeConnection {
    let connection = FakeConnection()
    configure(connection)
    connections.append(connection)
    monitor.add(connection)
    return connection
  }

  /// Runs ticks, and returns after how many of them a new connection was wanted.
  @discardableResult private func run(ticks: Int, each: () -> Void = {}) -> Int {
    (0..<ticks).count { _ in
      each()
      for connection in connections { connection.tick() }
      monitor.tick()
      return monitor.needsNewConnection
    }
  }

  @Test func aSilentConnectionIsEndedOnceANewOneWorks() {
    let dead = connect { $0.roundTrip = nil }
    #expect(run(ticks: 4) == 0)
    #expect(run(ticks: 1) == 1)
    #expect(monitor.isSuspect(dead) && dead.lastChances.isEmpty)
    let fresh = connect()
    #expect(dead.lastChances == [.milliseconds(1500)])
    #expect(run(ticks: 9) == 0)
    #expect(dead.lastChances.count == 1 && !monitor.isSuspect(fresh))
  }

  @Test(arguments: [true, false])
  func anIdleConnectionGetsFewPingsUntilItSendsOrTheNetworkChanges(networkChanges: Bool) {
    let idle = connect()
    run(ticks: 60)
    #expect(idle.pingCount == 20)
    run(ticks: 62)
    #expect(idle.pingCount == 22)

    idle.roundTrip = nil
    idle.progress?.written += networkChanges ? 0 : 32
    idle.progress?.acknowledged += networkChanges ? 0 : 32
    if networkChanges { monitor.noteNetworkChange() }
    #expect(run(ticks: 3) == 1)
  }

  @Test func aSiblingThatAnswersTakesThePlaceOfANewConnection() {
    let dead = connect { $0.roundTrip = nil }
    let sibling = connect()
    #expect(run(ticks: 5) == 0)
    #expect(dead.lastChances.count == 1 && sibling.lastChances.isEmpty)
  }

  @Test func whileNothingWorksConnectionsAreKeptForFifteenSeconds() {
    let both = [connect { $0.roundTrip = nil }, connect { $0.roundTrip = nil }]
    run(ticks: 32)
    #expect(both.map(\.lastChances.count) == [0, 0])
    run(ticks: 1)
    #expect(both.map(\.lastChances.count) == [1, 1])
  }

  @Test func aSlowLinkIsSuspectOnlyUntilItsRoundTripIsKnown() {
    let slow = connect { $0.roundTrip = 6 }
    #expect(run(ticks: 9) == 4)
    #expect(run(ticks: 100) == 0)
    #expect(slow.lastChances.isEmpty)
  }

  @Test func aDownloadOrAnUploadThatMovesIsNeverSuspect() {
    let downloading = connect { $0.roundTrip = nil }
    let uploading = connect { $0.roundTrip = nil }
    uploading.progress?.written = 1 << 20
    connect()
    run(ticks: 100) {
      downloading.progress?.received += 1
      uploading.progress?.acknowledged += 1
    }
    #expect(downloading.lastChances.isEmpty && uploading.lastChances.isEmpty)
  }

  @Test(arguments: [(80 << 10, false, 10000), (1 << 20, false, 30000), (1 << 20, true, 1500)])
  func aRelayGetsTimeToPassOnAnUploadUnlessTheAddressHasChanged(bytes: Int, hasMoved: Bool, milliseconds: Int) {
    let uploading = connect { $0.roundTrip = nil }
    uploading.progress?.written = bytes
    uploading.progress?.acknowledged = bytes
    run(ticks: 5)
    connect { if hasMoved { $0.localAddress = IPAddress(v4: 0x0A00_0002) } }
    #expect(uploading.lastChances == [.milliseconds(milliseconds)])
  }

  @Test func anUploadThatTheGatewayHasConfirmedBuysNoTime() {
    let connection = connect()
    connection.progress?.written = 1 << 20
    connection.progress?.acknowledged = 1 << 20
    run(ticks: 4)
    connection.roundTrip = nil
    run(ticks: 4)
    connect()
    #expect(connection.lastChances == [.milliseconds(1500)])
  }

  @Test(arguments: [true, false])
  func onlyALossEndsTheHTTP1ConnectionsAndOnlyThoseFromBeforeIt(isLost: Bool) {
    let multiplexed = connect { $0.roundTrip = isLost ? nil : 1 }
    let earlier = connect { $0.progress = nil }
    run(ticks: 5)
    connect()
    let later = connect { $0.progress = nil }
    multiplexed.isClosed = true
    run(ticks: 1)
    #expect(earlier.isAborted == isLost && !later.isAborted)
  }
}
