import SallyportMetrics
import SallyportPolicy
import SallyportWire
import Testing

/// A credential stops counting when it expires or the registry says so, and what it had opened ends with it.
@Suite struct CredentialTests {
  private let laptop = ClientLogin.certificate("laptop")

  private func tokens(expiring: [String: String]) -> String {
    let entries = expiring.map { SimulatedGateway.tokenEntry($0.key, expires: "2023-11-14T\($0.value)Z") }
    return "clients: {tokens: [\(entries.joined(separator: ", "))]}"
  }

  @Test func aTokenThatExpiresEndsItsTunnelUnlessAReloadExtendsIt() throws {
    try simulate { simulation in
      // The simulation starts at 22:13:20.
      let gateway = try simulation.startGateway(tokens(expiring: ["bob": "22:13:50", "carol": "22:13:50"]))
      simulation.tunnelServer()
      let tunnels = ["bob", "carol"].map { simulation.client(as: .token($0)).tunnel() }
      try gateway.reload(tokens(expiring: ["bob": "22:13:50", "carol": "22:14:20"]))

      simulation.advance(past: .seconds(30)) { #expect(gateway.records.isEmpty) }
      #expect(tunnels.map(\.isOver) == [true, false])
      simulation.advance(.seconds(31))
      #expect(gateway.records.map(\.cause) == ["bob", "carol"].map { "the credential of \($0) has expired" })
    }
  }

  @Test func anExpiredTokenIsRefusedOnAConnectionThatItOnceOpened() throws {
    try simulate { simulation in
      _ = try simulation.startGateway(tokens(expiring: ["bob": "22:13:50"]))
      simulation.server(.http1).answerEveryRequest()
      let client = simulation.client(as: .token("bob"))
      #expect(client.get().status == 200)

      simulation.advance(past: .seconds(30)) { #expect(client.get().status == 200) }
      #expect(client.get().status == 407)
    }
  }

  @Test func aUsersCertificateThatExpiresEndsItsTunnelAndConnection() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer()
      simulation.network.clock.setWallClock(unixTime: try TestPKI.shared.expiry(of: "alice") - 10)
      let client = simulation.client()
      let tunnel = client.tunnel()

      simulation.advance(past: .seconds(10)) { #expect(!tunnel.isOver) }
      #expect(gateway.outcomes == [.revoked])
      simulation.advance(.seconds(1))
      #expect(!client.isOpen)
    }
  }

  @Test func aDevicesTunnelOutlastsItsCertificateButItsConnectionTakesNothingNew() throws {
    try simulate { simulation in
      _ = try simulation.startGateway()
      let server = simulation.tunnelServer()
      simulation.network.clock.setWallClock(unixTime: try TestPKI.shared.expiry(of: "laptop") - 10)
      let client = simulation.client(as: laptop)
      let tunnel = client.tunnel()

      simulation.advance(past: .seconds(10)) { #expect(client.hasRoom) }
      #expect(!client.hasRoom)
      server.streams[0].send("still here")
      #expect(tunnel.text == "still here")
    }
  }

  @Test(arguments: [
    (RegisteredDevice.Action.block, "device_blocked"), (.lock, "device_locked"), (.wipe, "device_wiped"),
  ])
  func anActionOnADeviceEndsItsTunnelsAndRefusesItsRequests(action: RegisteredDevice.Action, refusal: String) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway(workers: 2)
      simulation.tunnelServer()
      let clients = [simulation.client(as: laptop), simulation.client(as: laptop), simulation.client()]
      let tunnels = clients.map { $0.tunnel() }

      gateway.changeRegistry(concerning: "dave") { $0.laptop?.apply(action) }
      #expect(tunnels.map(\.isOver) == [true, true, false])
      #expect(clients[0].get().refusal == refusal)
    }
  }

  @Test func anUnblockedDeviceIsServedOnItsOldConnection() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1).answerEveryRequest()
      gateway.changeRegistry(concerning: "dave") { $0.laptop?.apply(.block) }
      let client = simulation.client(as: laptop)
      #expect(client.get().status == 403)

      gateway.changeRegistry(concerning: "dave") { $0.laptop?.apply(.unblock) }
      #expect(client.get().status == 200)
    }
  }

  @Test func aDeviceThatLosesItsGroupLosesItsTunnel() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer()
      let client = simulation.client(as: laptop)
      let tunnel = client.tunnel()

      gateway.changeRegistry(concerning: "dave") { $0.laptop?.groups = [] }
      #expect(tunnel.isOver)
      #expect(client.tunnel().refusal == "not_allowed")
    }
  }

  @Test(arguments: [
    ("ALICE", ClientLogin.certificate("alice")), ("Bob", .token("bob")), ("dave", .certificate("laptop")),
  ])
  func aDisabledUserLosesEveryKindOfCredential(user: String, login: ClientLogin) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer()
      let client = simulation.client(as: login)
      let tunnel = client.tunnel()

      gateway.changeRegistry(concerning: user) { $0.disabledUsers = [CaselessName(user)] }
      #expect(tunnel.isOver)
      #expect(client.tunnel().refusal == "user_disabled")
    }
  }

  @Test func aNodeWithoutItsRegistryAdmitsNobodyAndSendsClientsElsewhere() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.tunnelServer()
      let client = simulation.client(as: .token("bob"))
      let tunnel = client.tunnel()

      gateway.changeRegistry { $0.isCurrent = false }
      #expect(tunnel.isOver)
      #expect(client.tunnel().refusal == "registry_unavailable")
      #expect(!client.hasRoom)
      gateway.changeRegistry { $0.isCurrent = true }
      #expect(simulation.client(as: .token("bob")).tunnel().status == 200)
    }
  }

  @Test(arguments: [(true, 200), (false, 407)])
  func aDeviceThatIsAheadOfItsRowWaitsForTheRegistry(isRowWritten: Bool, status: Int) throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1).answerEveryRequest()
      let row = gateway.registry.laptop.take()
      gateway.registry.mayBeBehind = true
      let request = simulation.client(.http1, as: laptop).get()
      simulation.advance(.seconds(5))
      #expect(request.status == nil)

      if isRowWritten { gateway.registry.laptop = row }
      simulation.act { gateway.registry.catchUps.removeFirst()() }
      #expect(request.status == status)
      #expect(gateway.registry.catchUps.isEmpty)
    }
  }

  @Test func aRowThatArrivesInTheMiddleOfAVerificationAdmitsItsDevice() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      simulation.server(.http1).answerEveryRequest()
      let row = gateway.registry.laptop.take()
      gateway.registry.mayBeBehind = true
      gateway.registry.afterNextLookup = { gateway.registry.laptop = row }
      let request = simulation.client(.http1, as: laptop).get()

      simulation.act { for catchUp in gateway.registry.catchUps { catchUp() } }
      #expect(request.status == 200)
    }
  }

  @Test func aRegistryThatCannotCatchUpIsNotTakenForAnUnknownDevice() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      gateway.registry.laptop = nil
      gateway.registry.mayBeBehind = true
      gateway.changeRegistry { $0.isCurrent = false }
      let request = simulation.client(.http1, as: laptop).get()

      simulation.act { for catchUp in gateway.registry.catchUps { catchUp() } }
      #expect(request.refusal == "registry_unavailable")
    }
  }

  @Test func aVerificationThatIsPendingBeyondTheHandshakeTimeoutServesNothing() throws {
    try simulate { simulation in
      let gateway = try simulation.startGateway()
      let row = gateway.registry.laptop.take()
      gateway.registry.mayBeBehind = true
      let request = simulation.client(.http1, as: laptop).get()

      simulation.advance(past: .seconds(10)) { #expect(!request.isOver) }
      gateway.registry.laptop = row
      simulation.act { gateway.registry.catchUps.removeFirst()() }
      #expect(request.failure != nil)
      #expect(gateway.dials.isEmpty)
    }
  }
}
