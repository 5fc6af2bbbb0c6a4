import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

@Suite(.timeLimit(.minutes(1))) struct SimulatedComplianceTests {
  @Test func anUpgradeLiftsABlockAndTheAppHearsOfBoth() async throws {
    let (simulation, device, session) = try await Simulation.started()
    var updates = device.violationUpdates.makeAsyncIterator()
    #expect(await updates.next() == [])

    await simulation.requireOSVersion(["debian": "13"], action: .block, reason: "Upgrade.")
    #expect(device.state == .blocked)
    #expect(await updates.next() == [ComplianceViolation(rule: .osVersion, action: .block, reason: "Upgrade.")])
    await #expect(throws: ClientError(.deviceBlocked, "the device is not compliant: Upgrade (os_version)")) {
      try await session.text()
    }
    #expect(await failure { try await simulation.makeDevice() } == .deviceBlocked)

    await simulation.setOperatingSystem(id: "debian", version: "13")
    #expect(await updates.next() == [])
    #expect(try await session.text() == "hello")
  }

  @Test func aRuleThatReportsLeavesTheDeviceWorking() async throws {
    let (simulation, device, session) = try await Simulation.started()
    await simulation.forbidDebugger(action: .report)
    await simulation.setDebuggerAttached(true)
    #expect(device.violations.map(\.rule) == [.debugger])
    #expect(try await session.text() == "hello")
    await simulation.removeComplianceRules()
    #expect(device.violations == [])
  }

  @Test(arguments: [true, false]) func aDebuggerCanWipe(isOnline: Bool) async throws {
    let (simulation, device, _) = try await Simulation.started()
    await simulation.forbidDebugger(action: .wipe)
    if !isOnline { await simulation.goOffline() }
    await simulation.setDebuggerAttached(true)
    #expect(device.state == .wiped && device.violations.map(\.action) == [.wipe])
  }

  @Test func onlyTimeOfflineCountsAgainstTheLastContact() async throws {
    let (simulation, device, _) = try await Simulation.started()
    await simulation.requireContact(within: .seconds(86400), action: .wipe)
    await simulation.advance(by: .seconds(2 * 86400))
    #expect(device.state == .authorized)
    await simulation.goOffline()
    await simulation.advance(by: .seconds(86400))
    #expect(device.state == .blocked && device.violations.map(\.rule) == [.lastContact])
    await device.lock()
    #expect(await failure { try await device.unlock(password: Simulation.password) } == .deviceWiped)
  }

  @Test(arguments: [false, true]) func aLongIdleLockInContactIsNoAbsenceThatWipes(isRuleLifted: Bool) async throws {
    let (simulation, first, _) = try await Simulation.started()
    await simulation.requireContact(within: .seconds(86400), action: .wipe)
    await simulation.setIdleLock(after: .seconds(60))
    await simulation.advance(by: .seconds(60))
    if isRuleLifted { await simulation.removeComplianceRules() }
    await simulation.advance(by: .seconds(2 * 86400))
    await simulation.goOffline()

    let device = try await first.restarted()
    try await device.unlock(password: Simulation.password)
    #expect(device.state == .blocked)
    await device.lock()
    await simulation.advance(by: .seconds(86401))
    #expect(await failure { try await device.unlock(password: Simulation.password) } == .deviceWiped)
  }
}

@Suite(.timeLimit(.minutes(1))) struct LocalBlockTests {
  let wifi = LocalBlock(id: "wifi", title: "Untrusted network", message: "Join another.")
  let shift = LocalBlock(id: "shift", title: "Off duty")

  @Test func blocksOutlastARestartAndStopNoTask() async throws {
    let (_, device, session) = try await Simulation.started()
    try device.localBlocks.add(LocalBlock(id: "wifi", title: "Earlier"))
    try device.localBlocks.add(shift)
    try device.localBlocks.add(wifi)
    #expect(try await session.text() == "hello")
    await device.lock()

    let again = try Device(store: device.store.directory)
    #expect(await storeFailure { try again.localBlocks.all() } == .locked)
    try await again.unlock(password: Simulation.password)
    #expect(try again.localBlocks.all() == [wifi, shift] && again.state == .authorized)
    #expect(try [again.localBlocks.remove(id: "wifi"), again.localBlocks.remove(id: "wifi")] == [true, false])
    #expect(try again.localBlocks.all() == [shift])
  }

  @Test func updatesStartAtTheUnlockAndFollowOtherProcesses() async throws {
    let (simulation, other, _) = try await Simulation.started()
    let device = try Device(store: other.store.directory)
    var updates = device.localBlocks.updates.makeAsyncIterator()
    try await device.unlock(password: Simulation.password)
    #expect(await updates.next() == [])
    try device.localBlocks.add(wifi)
    #expect(await updates.next() == [wifi])
    try other.localBlocks.add(shift)
    await simulation.advance(by: .seconds(2))
    #expect(await updates.next() == [wifi, shift])
  }

  @Test func blocksAreBounded() async throws {
    let (_, device, _) = try await Simulation.started()
    let blocks = device.localBlocks
    #expect(await failure { try blocks.add(LocalBlock(id: "", title: "A")) } == .badRequest)
    let long = String(repeating: "a", count: 4097)
    #expect(await failure { try blocks.add(LocalBlock(id: "a", title: "A", message: long)) } == .badRequest)
    for number in 1...64 { try blocks.add(LocalBlock(id: "\(number)", title: "A")) }
    #expect(await failure { try blocks.add(wifi) } == .tooLarge)
    #expect(await failure { try blocks.add(LocalBlock(id: "1", title: "B")) } == nil)
  }
}
