import Testing

@testable import SallyportConfiguration

struct DeviceLogSettingTests {
  private let fixture: ConfigurationFixture

  init() throws {
    fixture = try ConfigurationFixture()
    try fixture.issue("devices", days: 90)
  }

  private func settings(_ keys: String) throws -> Configuration.DeviceLogs? {
    try #require(try fixture.load(DeviceSettingTests.registry(keys)).registry).deviceLogs
  }

  @Test(arguments: [("", false), ("device_logs: off", false), ("device_logs: on", true), ("device_logs: {}", true)])
  func logsAreOffUnlessTheyAreAskedFor(keys: String, isOn: Bool) throws {
    #expect(try settings(keys) == (isOn ? Configuration.DeviceLogs() : nil))
  }

  @Test func aDeviceKeepsFourOfItsLargestUploads() throws {
    let logs = try #require(try settings("device_logs: {size: 1MiB, retention: 2d, max_detail: 1h}"))

    #expect([logs.size, logs.perDevice, logs.totalSize] == [1 << 20, 4 << 20, 1 << 30])
    #expect([logs.retention, logs.maxDetail] == [2 * 86400, 3600])
  }

  @Test(arguments: [
    ("size: 1KiB", "from 64KiB"), ("per_device: 1MiB", "from 2MiB"), ("total_size: 31MiB", "from 32MiB"),
  ])
  func eachBoundMustHoldTheOneBelowIt(keys: String, advice: String) throws {
    #expect(try fixture.refusal(of: DeviceSettingTests.registry("device_logs: {\(keys)}")).contains(advice))
  }
}
