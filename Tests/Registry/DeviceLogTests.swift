import SallyportPolicy
import Testing

@testable import SallyportRegistry

struct DeviceLogTests {
  private static let unit = LogQuota.leastCharge
  private let quota = LogQuota(perDevice: 2 * unit, total: 4 * unit)
  private let part = [UInt8](repeating: 7, count: unit)

  private func withRegistry(_ kind: RegistryFixture.Kind, _ body: (Registry, RegistryFixture) throws -> Void) throws {
    let fixture = try RegistryFixture(kind)
    defer { withExtendedLifetime(fixture) {} }
    try body(fixture.open(), fixture)
  }

  @discardableResult private func begin(_ name: String, of device: String, size: Int = unit, in registry: Registry)
    throws -> UploadedLog
  {
    try registry.write { try $0.beginLog(of: device, named: name, size: size, within: quota) }
    return try #require(try registry.uploadedLog(of: device, named: name))
  }

  private func names(in registry: Registry) throws -> [String] {
    try registry.uploadedLogs(of: nil, limit: 100).map(\.name).sorted()
  }

  @Test(arguments: RegistryFixture.Kind.allCases)
  func aDeviceDisplacesItsOwnUploadsFirstHoweverSmallOrUnfinished(kind: RegistryFixture.Kind) throws {
    try withRegistry(kind) { registry, _ in
      for name in ["a", "b", "c"] { try begin(name, of: name, in: registry) }

      for number in 1...9 { try begin("x\(number)", of: "x", size: 1, in: registry) }

      #expect(try names(in: registry) == ["b", "c", "x8", "x9"])
    }
  }

  @Test(arguments: RegistryFixture.Kind.allCases)
  func thePartsNeverOutgrowTheTotalEvenWithoutASweep(kind: RegistryFixture.Kind) throws {
    try withRegistry(kind) { registry, _ in
      for number in 0..<12 {
        var log = try begin("u", of: "d\(number)", size: 2 * Self.unit, in: registry)
        while log.state == .partial { log = try #require(try registry.append(part, to: log)) }
        #expect(try registry.database.number("SELECT count(*) FROM device_log_parts") <= 4)
      }

      try registry.write { try $0.remove($0.surplusLogs(before: .max, total: nil)) }
      while try registry.freeRemovedLogParts() {}

      for table in ["device_logs", "device_log_parts"] {
        #expect(try registry.database.number("SELECT count(*) FROM \(table)") == 0)
      }
    }
  }

  @Test(arguments: RegistryFixture.Kind.allCases)
  func aPartThatTwoNodesGetIsSavedOnce(kind: RegistryFixture.Kind) throws {
    try withRegistry(kind) { registry, fixture in
      let log = try begin("u", of: "d", size: Self.unit + 1, in: registry)

      _ = try registry.append(part, to: log)
      let repeated = try #require(try fixture.open().append(part, to: log))
      let whole = try #require(try registry.append([9], to: repeated))

      #expect(try registry.contents(of: whole) == part + [9] && whole.state == .complete)
    }
  }

  @Test(arguments: RegistryFixture.Kind.allCases)
  func aLowerTotalMakesTheOldestUploadsSurplus(kind: RegistryFixture.Kind) throws {
    try withRegistry(kind) { registry, _ in
      for name in ["a", "b", "c"] { try begin(name, of: name, in: registry) }

      let surplus = try registry.surplusLogs(before: 0, total: Self.unit)

      #expect(surplus.map(\.name) == ["a", "b"])
    }
  }

  @Test(arguments: RegistryFixture.Kind.allCases)
  func ordersReachAnotherProcessAndARequestEndsWhenItsUploadBegins(kind: RegistryFixture.Kind) throws {
    try withRegistry(kind) { registry, fixture in
      let reader = try fixture.open()
      let period = DetailPeriod(start: 1, end: 2)
      try registry.write { try $0.save(RegisteredDevice(id: "d", user: "erin", groups: [], app: "a", activated: 0)) }
      #expect(try reader.changes()?.devices.map(\.logOrders) == [LogOrders()])

      _ = try registry.write { try $0.requestLog(of: "d", by: "ann") }
      let request = try registry.write { try $0.requestLog(of: "d", by: "bob") }
      try registry.write { try $0.setLogDetail(period, of: "d") }
      #expect(try names(in: registry) == [request.name])
      #expect(try reader.changes()?.devices.map(\.logOrders) == [LogOrders(request: request.name, detail: period)])

      #expect(try begin(request.name, of: "d", in: registry).requestedBy == "bob")
      #expect(try reader.changes()?.devices.map(\.logOrders) == [LogOrders(detail: period)])
    }
  }
}
