import SallyportCrypto
import SallyportPolicy
import TestSupport
import Testing

@testable import SallyportRegistry

@Suite struct RegistryTests {
  struct Objection: Error {}

  let device = RegisteredDevice(id: "d1", user: "zoë'; --", groups: ["a, b", "c"], app: "mail", activated: -5)

  @Test(arguments: Site.Kind.allCases) func eachChangeReachesAnotherProcessOnce(kind: Site.Kind) throws {
    let site = try Site(kind)
    defer { withExtendedLifetime(site) {} }
    let writer = try site.open()
    let reader = try site.open()
    #expect(try reader.changes()?.devices == [])
    try writer.write { try $0.save(device) }
    #expect(try reader.changes()?.devices == [device])
    #expect(try reader.changes() == nil)
    #expect(throws: Objection.self) {
      try writer.write { change in
        try change.setDisabled(true, spellings: ["frank"])
        throw Objection()
      }
    }
    try writer.write { try $0.setDisabled(true, spellings: ["erin"]) }
    let changes = try #require(try reader.changes())
    #expect(changes.devices.isEmpty && changes.users.map(\.name) == ["erin"] && !changes.isWhole)
    #expect(try reader.device("d1\0") == nil)
  }

  @Test(arguments: Site.Kind.allCases) func aBackupIsWholeAndOverwritesNothing(kind: Site.Kind) throws {
    let site = try Site(kind)
    let registry = try site.open()
    let copy = site.scratch.path("copy.db")
    try registry.write { try $0.save(device) }
    try Registry.backUp(site.location, to: copy, by: copy + ".partial")
    #expect(throws: RegistryError.self) { try Registry.backUp(site.location, to: copy, by: copy + ".partial") }
    #expect(try site.scratch.run("stat -c '%n %a' copy*") == "copy.db 600\n")
    #expect(try Registry(at: .file(copy)).device("d1") == device)
  }

  @Test(arguments: Site.Kind.allCases) func rotationKeepsAKeyThroughItsOverlapAndNoLonger(kind: Site.Kind) throws {
    let site = try Site(kind)
    defer { withExtendedLifetime(site) {} }
    let registry = try site.open()
    let keys = try (0..<4).map { _ in try SigningKey() }
    try registry.write { change in
      for (key, age) in zip(keys, [900, 500, 50, 0]) {
        try change.add(key, signingFrom: change.time - age, overlap: 100)
      }
    }
    #expect(try registry.changes()?.signingKeys.map(\.key.id) == keys.dropFirst().map(\.id))
  }

  @Test func anErrorThatWasSwallowedStillFailsTheCommit() throws {
    let site = try Site(.postgres)
    defer { withExtendedLifetime(site) {} }
    let registry = try site.open()
    #expect(throws: RegistryError.self) {
      try registry.write { change in
        try change.save(device)
        _ = try? change.database.execute("SELECT 1 / 0")
      }
    }
    #expect(try registry.device("d1") == nil)
  }

  @Test func noNotificationIsTooLongAndTheirSenderHearsNone() {
    let channels = Set(Int.max - 1000..<Int.max)
    let payloads = Notification.all(about: channels).map { $0.payload(from: "abcdefghijkl") }
    #expect(payloads.allSatisfy { $0.utf8.count < 8000 && Notification(payload: $0, heardBy: "abcdefghijkl") == nil })
    let heard = payloads.flatMap { payload -> [Int] in
      if case .channels(let numbers) = Notification(payload: payload, heardBy: "other") { numbers } else { [] }
    }
    #expect(heard.sorted() == channels.sorted())
  }
}
