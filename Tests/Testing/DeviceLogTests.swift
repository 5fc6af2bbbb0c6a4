import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting
import Testing

extension DeviceLog {
  /// Returns the entries of an event, without their times and processes.
  fileprivate func entries(of event: String) async throws -> [String] {
    try await text().split(separator: "\n").map { $0.split(separator: " ").dropFirst(2) }
      .filter { $0.first == event[...] }.map { $0.joined(separator: " ") }
  }

  fileprivate func upload(where isWanted: (Upload) -> Bool) async -> Upload? {
    await uploadUpdates.first(where: isWanted)
  }
}

@Suite(.timeLimit(.minutes(1))) struct DeviceLogTests {
  private let simulation: Simulation
  private let device: Device
  private let session: Session

  init() async throws {
    (simulation, device, session) = try await Simulation.started()
    await simulation.setLogsEnabled(true, maxDetail: .seconds(600))
  }

  /// Returns the same device as another process would have it.
  private func reopen() async throws -> Device {
    let other = try Device(store: device.store.directory)
    try await other.unlock(password: Simulation.password)
    return other
  }

  @Test func withoutTheSettingThereIsNoLog() async throws {
    let (simulation, device, session) = try await Simulation.started()
    await simulation.block()
    _ = try? await session.text()

    #expect(!device.log.isEnabled)
    #expect(await failure(of: device.log.text) == .logsDisabled)
    #expect(await failure { try await device.log.startUpload() } == .logsDisabled)
    await device.lock()
    try await device.unlock(password: Simulation.password)
    #expect(!device.store.fileExists(at: ".sallyport/log"))
  }

  @Test func turningLogsOffErasesTheLogAndAbandonsItsUpload() async throws {
    await simulation.goOffline()
    try await device.log.startUpload()
    try await device.log.suspendUpload()
    let updates = device.log.uploadUpdates
    await simulation.setLogsEnabled(false)

    await simulation.goOnline()

    #expect(await updates.first(where: \.isFinished)?.state == .abandoned)
    await device.lock()
    try await device.unlock(password: Simulation.password)
    #expect(!device.store.fileExists(at: ".sallyport/log"))
  }

  @Test func theNormalLevelHasStatesReachabilityAndFailedTasks() async throws {
    simulation.respond(to: "https://down.test:8443/", with: .failure(.connectionRefused))
    _ = try await session.text()
    _ = try? await session.text("https://down.test:8443/")
    await simulation.block()
    await simulation.goOffline()
    await simulation.synchronize()

    let log = device.log
    #expect(try await log.entries(of: "task").isEmpty)
    let failed = try await log.entries(of: "task.failed")
    #expect(
      failed.map { $0.hasPrefix("task.failed code=connection_refused server=down.test:8443 method=GET") } == [true])
    #expect(try await log.entries(of: "state") == ["state now=blocked"])
    #expect(try await log.entries(of: "gateway") == ["gateway reachable=false"])
    #expect(try await log.entries(of: "gateway.failed") == ["gateway.failed code=gateway_unreachable"])
  }

  @Test func plantedSecretsStayOutOfTheLog() async throws {
    let secret = "hunter2"
    let address = url("https://\(secret):\(secret)@wiki.test/\(secret);\(secret)?\(secret)=\(secret)#\(secret)")
    let headers: HeaderFields = ["Set-Cookie": "\(secret)=\(secret)", "WWW-Authenticate": "Basic realm=\(secret)"]
    simulation.respond(to: "https://wiki.test/\(secret);\(secret)", with: .text(secret, status: 401, headers: headers))
    simulation.respond(to: "https://hop.test/", with: .redirect(to: "https://down.test/\(secret)?\(secret)"))
    var configuration = SessionConfiguration()
    configuration.additionalHeaders = ["Authorization": "Bearer \(secret)", secret: secret]
    configuration.responders = [
      Responder(host: "own.test") { _ in throw ClientError(.refused, "cannot get \(address)", url: address) }
    ]
    let session = Session(device: device, configuration: configuration)
    var request = Request(url: address)
    request.method = secret
    request.body = .data(Data(secret.utf8))
    try await device.log.enableDetail(for: .seconds(60))

    _ = try await session.data(for: request)
    for other in [
      "https://hop.test/", "https://own.test/", "data:,\(secret)", "\(secret)://a/", "http://plain.test/\(secret)",
    ] {
      _ = try? await session.text(other)
    }
    let token = try await device.authToken(challenge: secret)
    let channel = PushChannel(device: device, name: secret)
    var events = channel.makeAsyncIterator()
    _ = await events.next()
    let channelToken = try #require(channel.token)
    await simulation.goOffline()
    await simulation.goOnline()
    try await device.log.startUpload()

    let text = try await simulation.nextUploadedLog()
    #expect(text.split(separator: "\n").count { $0.contains(" task") } == 6)
    for planted in [secret, token, channelToken, Simulation.password, Simulation.accessKey, "simulated key"] {
      #expect(!text.contains(planted))
    }
  }

  @Test(arguments: [true, false])
  func detailAddsEachTaskAndEndsByItselfAtItsLongestTime(isByAdministrator: Bool) async throws {
    let end = Date(timeIntervalSince1970: simulation.date.timeIntervalSince1970.rounded(.down) + 600)
    if isByAdministrator {
      await simulation.setLogDetail(for: .seconds(3600))
    } else {
      #expect(try await device.log.enableDetail(for: .seconds(Int64.max)) == end)
    }
    #expect(device.log.detailEnds == end)

    _ = try await session.text()
    await simulation.advance(by: .seconds(600))
    _ = try await session.text()

    let tasks = try await device.log.entries(of: "task")
    #expect(tasks.map { $0.hasPrefix("task code=ok server=wiki.test:443 method=GET status=200") } == [true])
    #expect(device.log.detailEnds == nil)
  }

  @Test func theUsersDetailHoldsForTheFirstTaskOfAnotherProcessUntilItIsDisabled() async throws {
    try await device.log.enableDetail(for: .seconds(60))
    let other = try await reopen()

    _ = try await Session(device: other).text()
    try await other.log.disableDetail()
    _ = try await Session(device: other).text()

    #expect(try await other.log.entries(of: "task").count == 1)
  }

  @Test func entriesFromAnIdleLockAreWrittenAfterTheUnlock() async throws {
    await simulation.setIdleLock(after: .seconds(60))
    await simulation.advance(by: .seconds(60))
    _ = try? await session.text()
    #expect(await failure(of: device.log.text) == .passwordRequired)

    try await device.unlock(password: Simulation.password)

    #expect(try await device.log.entries(of: "state") == ["state now=idle_locked", "state now=authorized"])
    #expect(try await device.log.entries(of: "task.failed").count == 1)
  }

  @Test func aBlockedDeviceAnswersARequestWhenItIsBackOnline() async throws {
    await simulation.block()
    await simulation.goOffline()
    await simulation.requestLogs()

    await simulation.goOnline()

    let text = try await simulation.nextUploadedLog()
    let upload = try #require(await device.log.upload(where: \.isFinished))
    #expect(text.contains("state now=blocked"))
    #expect(upload.state == .completed && upload.isRequestedByAdministrator)
    #expect([upload.size, upload.bytesSent] == [text.utf8.count, text.utf8.count])
  }

  @Test func anUploadSaysWhyItWaitsAndIsSuspendedResumedAndCancelled() async throws {
    await simulation.goOffline()
    let started = try await device.log.startUpload()
    #expect(await device.log.upload { $0.error != nil }?.error?.code == .gatewayUnreachable)
    #expect(try await device.log.startUpload().id == started.id)

    var states = [started.state]
    for step in [device.log.suspendUpload, device.log.resumeUpload, device.log.cancelUpload] {
      try await step()
      states.append(try #require(device.log.upload).state)
    }

    #expect(states == [.started, .suspended, .resumed, .cancelled])
    #expect(try await device.log.startUpload().id != started.id)
  }

  @Test func anUploadGoesOnAfterARestart() async throws {
    await simulation.goOffline()
    let started = try await device.log.startUpload()
    await device.lock()
    await simulation.goOnline()

    let restarted = try await reopen()

    #expect(try await simulation.nextUploadedLog().utf8.count == started.size)
    #expect(await restarted.log.upload(where: \.isFinished)?.id == started.id)
  }
}
