import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportWire
import Testing

@testable import SallyportDeviceCore

@Suite struct ReconnectTests {
  let device: SimulatedDevice

  init() throws {
    device = try SimulatedDevice.connected()
  }

  /// The times of the attempts to connect, without the first.
  var attempts: [Double] { device.gateway.calls(to: .configuration).dropFirst().map(\.time) }

  @Test func eachDelayIsBetweenHalfAndAllOfOneThatDoubles() {
    var backoff = Backoff()
    for longest in [250, 500, 1000, 2000, 4000, 8000, 16000, 30000, 30000] {
      var shortest = backoff
      #expect(shortest.next(random: \.lowerBound) == .milliseconds(longest / 2))
      #expect(backoff.next(random: \.upperBound) == .milliseconds(longest))
    }
  }

  @Test func itBacksOffWhileTheGatewayIsDownAndComesBackByItself() {
    device.gateway.goDown()
    device.clock.advance(by: 70)
    device.gateway.outage = nil
    device.clock.advance(by: 100)
    #expect(attempts == [0.25, 0.75, 1.75, 3.75, 7.75, 15.75, 31.75, 61.75, 91.75])
    #expect(device.app.events == [.reachability(isReachable: false), .reachability(isReachable: true)])
  }

  @Test func aDrainingGatewaysSuccessorIsTriedAtOnceAndTheAppSeesNothing() {
    device.clock.advance(by: 2)
    device.gateway.endStreams()
    #expect(attempts == [2] && device.app.events.isEmpty)
  }

  @Test func onlyAStreamThatLastedResetsTheBackoff() {
    for delay in [0.25, 0.5, 1] {
      device.gateway.endStreams()
      device.clock.advance(by: delay)
    }
    device.clock.advance(by: 2)
    device.gateway.endStreams(with: .reset)
    device.clock.advance(by: 10)
    #expect(attempts == [0.25, 0.75, 1.75, 4])
    #expect(device.app.events.isEmpty)
  }

  @Test(arguments: ["a new address", "a sleep"])
  func aChangeOfNetworkCutsTheBackoffShortAndStartsItAnew(change: String) {
    device.gateway.goDown()
    device.clock.advance(by: 32)
    if change == "a sleep" {
      device.clock.jumpClock(by: 600)
    } else {
      device.gateway.localAddresses = [IPAddress(v4: 0x0A00_0002)]
    }
    device.clock.advance(by: 3)
    #expect(attempts.suffix(4) == [31.75, 33.75, 34, 34.5])
  }

  @Test func aTaskCutsTheBackoffShort() throws {
    device.gateway.goDown()
    device.clock.advance(by: 10)
    #expect(throws: SimulatedError.unreachable) { try device.routeMode() }
    device.gateway.outage = nil
    #expect(try device.routeMode() == .tunnel)
    #expect(attempts.suffix(2) == [10, 10])
  }

  @Test func aGatewayThatRefusesIsStillReachable() {
    device.gateway.outage = .unauthenticated
    device.gateway.endStreams()
    device.clock.advance(by: 1)
    #expect(device.app.events == [.state(.expired)] && device.app.aborts.first == .certificateRejected)
  }

  @Test(arguments: [
    ("", DeviceError.streamEndedBeforeFirstEvent), ("event: later\ndata: 1\n\n", .streamEndedBeforeFirstEvent),
    ("event: configuration\ndata: {}\n\n", .malformedResponse),
  ])
  func aStreamWithoutAViewIsAFailure(text: String, error: DeviceError) throws {
    device.gateway.sendsFirstView = false
    device.gateway.endStreams()
    let task = device.clock.start {
      try await device.runtime.routeMode(to: SimulatedDevice.server, since: device.clock.now)
    }
    try #require(device.gateway.openStreams().first).write(Array(text.utf8))
    device.gateway.endStreams()
    #expect(throws: error) { try task.value() }
    #expect(!device.app.snapshot.isReachable)
  }

  @Test func aTaskThatWaitsForTheGatewayCanBeCancelled() throws {
    device.restart()
    device.gateway.sendsFirstView = false
    try device.unlock()
    let task = device.clock.start { try await device.runtime.authorize() }
    task.task?.cancel()
    device.clock.runUntilIdle()
    #expect(throws: DeviceError.cancelled) { try task.value() }
  }
}

@Suite struct ConfigurationTests {
  @Test func onlyAChangeIsAnEventAndTheSnapshotHasItFirst() throws {
    let device = try SimulatedDevice.connected()
    var seen: [AppSetting?] = []
    device.app.onEvent = { _ in seen.append(device.app.snapshot.configuration?.settings) }
    device.gateway.update { $0.offlineLock = 600 }
    device.gateway.update { $0.app = DeviceView.App(id: "mail", config: .integer(2), servers: []) }
    #expect(seen == [.integer(2)])
  }

  @Test func aBlockKeepsTheLastConfiguration() throws {
    let device = try SimulatedDevice.connected()
    device.gateway.update {
      $0.state = .blocked
      $0.app = nil
    }
    #expect(device.app.snapshot.configuration?.settings == .integer(1))
  }

  @Test func offlineItHasItsConfigurationAndItsDirectRoutes() throws {
    let routes = try JSONDecoder().decode(
      RoutesResponse.self, from: Data(#"{"routes": [{"host": "app.test", "way": "direct"}]}"#.utf8))
    let device = try SimulatedDevice.connected { $0.routes = routes.routes }
    device.gateway.goDown()
    device.restart()
    try device.unlock()
    try device.authorize()
    #expect(try device.routeMode() == .direct)
    #expect(device.app.snapshot.configuration?.settings == .integer(1) && !device.app.snapshot.isReachable)
  }

  @Test func onlyAnAuthorisedDeviceAsksForAnAuthToken() throws {
    let device = try SimulatedDevice.connected()
    func token() throws -> String {
      try device.clock.run { try await device.runtime.authToken(challenge: "abc", server: nil) }
    }
    #expect(try token() == "abc")
    device.gateway.update { $0.state = .blocked }
    #expect(throws: DeviceError.blocked) { try token() }
    #expect(device.gateway.calls(to: .authToken).map(\.body) == [#"{"challenge":"abc"}"#])
  }
}
