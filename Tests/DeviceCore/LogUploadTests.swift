import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy
import Testing

@testable import SallyportDeviceCore

/// One process's uploader, with what it has reported.
private final class UploadingProcess: LogUploaderDelegate {
  private(set) var uploader: LogUploader!
  private(set) var uploads: [LogUpload] = []
  private(set) var entries: [String] = []
  /// Called with each new state or offset of the upload.
  var onChange: (LogUpload) -> Void = { _ in }

  init(in environment: DeviceEnvironment, storage: MemoryLogStorage) {
    uploader = LogUploader(in: environment, storage: storage, delegate: self)
  }

  func note(_ entry: ActivityEntry) { entries.append(entry.text) }

  func uploaderChanged(_ uploader: LogUploader) {
    guard let upload = uploader.record?.upload, upload != uploads.last else { return }
    uploads.append(upload)
    onChange(upload)
  }
}

struct LogUploadTests {
  private static let part = LogPartRequest.partSize

  private let device = SimulatedDevice()
  private let storage = MemoryLogStorage()
  private let log = Data((0..<2 * part + 10).map { UInt8($0 % 251) })

  private var gateway: MemoryGateway { device.gateway }
  private var state: LogUpload.State? { storage.record.upload?.state }
  private var partCount: Int { gateway.calls(to: .logs(.part)).count }

  private func startProcess(request: String? = nil, isReachable: Bool = true) -> UploadingProcess {
    storage.log = log
    let process = UploadingProcess(in: device.environment, storage: storage)
    process.uploader.follow(request: request, isReachable: isReachable)
    device.clock.runUntilIdle()
    return process
  }

  /// Starts an upload whose second part meets `error`, as does every call after it.
  private func startUpload(breakingWith error: SimulatedError = .unreachable) throws -> UploadingProcess {
    let process = startProcess()
    process.onChange = { [gateway] in if $0.sent == Self.part { gateway.outage = error } }
    try device.clock.run { try await process.uploader.start() }
    process.onChange = { _ in }
    return process
  }

  @Test func anUploadReportsEachPartAndSendsTheLogAsItWasAtItsStart() throws {
    let process = startProcess()
    process.onChange = { [storage] _ in storage.log += [1] }

    try device.clock.run { try await process.uploader.start() }

    #expect(process.uploads.map(\.sent) == [0, Self.part, 2 * Self.part, log.count])
    #expect(process.uploads.map(\.state) == [.started, .started, .started, .completed])
    #expect(Array(gateway.logs.uploads.values) == [log])
  }

  @Test func aBrokenUploadBacksOffAndGoesOnWhenTheGatewayIsBack() throws {
    let process = try startUpload()
    device.clock.advance(by: 100)
    #expect(process.uploader.failure as? SimulatedError == .unreachable)
    #expect(partCount < 15)
    #expect(process.entries.count { $0.hasPrefix("upload.failed") } == 1)

    process.uploader.follow(request: nil, isReachable: false)
    gateway.outage = nil
    process.uploader.follow(request: nil, isReachable: true)
    device.clock.runUntilIdle()

    #expect(state == .completed && process.uploader.failure == nil)
    #expect(Array(gateway.logs.uploads.values) == [log])
  }

  @Test(arguments: [0, 1, 2])
  func aNewProcessGoesOnFromTheGatewaysOffset(partsAtGateway: Int) throws {
    try startUpload().uploader.stop()
    device.clock.runUntilIdle()
    gateway.outage = nil
    gateway.logs.uploads = gateway.logs.uploads.mapValues { _ in log.prefix(partsAtGateway * Self.part) }
    let partsBefore = partCount

    _ = startProcess()

    #expect(partCount - partsBefore == 3 - partsAtGateway)
    #expect(Array(gateway.logs.uploads.values) == [log])
  }

  @Test func twoProcessesSendARequestedLogOnce() {
    gateway.responses.close()
    let processes = [startProcess(request: "r1"), startProcess(request: "r1")]
    gateway.responses.open()
    device.clock.advance(by: 1)

    #expect(gateway.calls(to: .logs(.begin)).count == 1 && partCount == 3)
    #expect(gateway.logs.uploads == ["r1": log])
    #expect(processes.map { $0.uploads.last?.state } == [.completed, .completed])
  }

  @Test func aProcessTakesOverFromOneThatEnds() throws {
    let first = try startUpload()
    let second = startProcess()
    gateway.outage = nil

    first.uploader.stop()
    device.clock.advance(by: 1)

    #expect(second.uploads.last?.state == .completed)
    #expect(Array(gateway.logs.uploads.values) == [log])
  }

  @Test func aSuspendedUploadWaitsThroughARestartUntilItIsResumed() throws {
    let first = try startUpload()
    try device.clock.run { try await first.uploader.suspend() }
    gateway.outage = nil
    let second = startProcess()
    device.clock.advance(by: 100)
    #expect(gateway.logs.uploads.values.map(\.count) == [Self.part])

    try device.clock.run { try await second.uploader.resume() }

    #expect(second.uploads.map(\.state) == [.suspended, .resumed, .resumed, .completed])
  }

  @Test func cancellingRemovesThePartAtTheGateway() throws {
    let process = try startUpload()
    gateway.outage = nil

    try device.clock.run { try await process.uploader.cancel() }
    device.clock.advance(by: 100)

    #expect(state == .cancelled && gateway.logs.uploads.isEmpty)
  }

  @Test func aCancellationThatOvertakesTheBeginningIsRepeated() throws {
    let process = startProcess()
    gateway.responses.close()
    try device.clock.run { try await process.uploader.start() }
    storage.record.upload?.state = .cancelled

    gateway.responses.open()
    device.clock.runUntilIdle()

    #expect(gateway.logs.uploads.isEmpty && partCount == 0)
  }

  @Test(arguments: [(404, LogUpload.State.abandoned), (413, .abandoned), (429, .started), (503, .started)])
  func onlyALastingRefusalAbandonsAnUpload(status: Int, expected: LogUpload.State) throws {
    let process = try startUpload(breakingWith: SimulatedError(gatewayStatus: status))

    #expect(process.uploads.last?.state == expected)
  }

  @Test(arguments: [-1, 0, Int.max])
  func anOffsetThatIsImpossibleOrNeverMovesIsAFailure(offset: Int) throws {
    gateway.logs.claimedOffset = offset
    let process = startProcess(request: "r1")
    device.clock.advance(by: 10)

    #expect(process.uploader.failure as? DeviceError == .malformedResponse)
    #expect(gateway.calls.count < 10)
  }

  @Test func aRequestIsAnsweredOnceAndOnlyFromALiveView() {
    let process = startProcess(request: "r1", isReachable: false)
    #expect(state == nil)

    for _ in 0..<2 {
      process.uploader.follow(request: "r1", isReachable: true)
      device.clock.runUntilIdle()
    }

    #expect(partCount == 3 && storage.record.upload?.isRequested == true)
  }

  @Test func aRequestWaitsForTheUploadThatIsRunning() throws {
    let process = try startUpload()
    gateway.outage = nil

    process.uploader.follow(request: "r1", isReachable: true)
    device.clock.advance(by: 1)

    #expect(Array(gateway.logs.uploads.values) == [log, log])
  }
}

struct ActivityEntryTests {
  @Test(arguments: ["", "two words", "a\nb", "a=b", "é", "https://a.test/", String(repeating: "a", count: 65)])
  func textThatIsNoWordIsLeftOut(text: String) {
    #expect(ActivityEntry("event", ["field": .word(text), "absent": nil]).text == "event field=?")
  }

  @Test(arguments: [true, false])
  func theRuntimeNotesFailuresOnlyWhileLogsAreOn(isOn: Bool) throws {
    let device = try SimulatedDevice.connected { $0.logs = isOn ? LogPolicy(size: 1 << 20, maxDetail: 60) : nil }
    device.gateway.failures = [(.renew, .forbidden)]

    device.runtime.note("password.wrong", ["tries": .number(2), "action": "lock"])
    device.gateway.update { $0.renewAfter = Timestamp(unixTime: 0).text }

    let expected = ["password.wrong tries=2 action=lock", "renewal.failed code=local_error"]
    #expect(device.app.entries == (isOn ? expected : []))
  }

  @Test func detailEndsAtItsLongestTimeAndUnderAClockThatIsFarBehind() {
    let period = DetailPeriod(start: 10000, end: .max)

    #expect([6399, 6400, 10059, 10060].map { period.end(lastingAtMost: 60, at: $0) } == [nil, 10060, 10060, nil])
  }
}
