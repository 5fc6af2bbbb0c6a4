import SallyportCrypto
import SallyportPolicy
import TestSupport
import Testing

@testable import SallyportRegistry

@Suite struct RegistryTests {
  struct Objection: Error {}

  let scratch: Scratch
  let device = Device(id: "d1", user: "zoë'; --", groups: ["a, b", "c"], app: "mail", activated: 5)

  init() throws {
    scratch = try Scratch()
  }

  func open(_ name: String = "a.db") throws -> Registry {
    try Registry(path: scratch.path(name))
  }

  @Test func eachChangeReachesAnotherProcessOnce() throws {
    let (writer, reader) = try (open(), open())
    #expect(try reader.changes()?.devices == [])
    try writer.write { try $0.save(device) }
    #expect(try reader.changes()?.devices == [device])
    #expect(try reader.changes() == nil)
    try writer.write { try $0.setDisabled(true, user: "erin") }
    let changes = try #require(try reader.changes())
    #expect(changes.devices.isEmpty && changes.users.map(\.name) == ["erin"])
  }

  @Test func aChangeThatThrowsLeavesNothing() throws {
    let registry = try open()
    #expect(throws: Objection.self) {
      try registry.write { change in
        try change.save(device)
        throw Objection()
      }
    }
    #expect(try registry.device("d1") == nil)
  }

  @Test func aBackupIsWholeAndOverwritesNothing() throws {
    let registry = try open()
    try registry.write { try $0.save(device) }
    try Registry.backUp(scratch.path("a.db"), to: scratch.path("copy.db"))
    #expect(throws: RegistryError.self) { try Registry.backUp(scratch.path("a.db"), to: scratch.path("copy.db")) }
    #expect(try scratch.run("stat -c '%n %a' copy*") == "copy.db 600\n")
    #expect(try open("copy.db").device("d1") == device)
  }

  @Test func rotationKeepsAKeyThroughItsOverlapAndNoLonger() throws {
    let (registry, keys) = try (open(), (0..<4).map { _ in try SigningKey() })
    try registry.write { change in
      for (key, age) in zip(keys, [900, 500, 50, 0]) {
        try change.add(key, signingFrom: change.time - age, overlap: 100)
      }
    }
    #expect(try registry.changes()?.signingKeys.map(\.key.id) == keys.dropFirst().map(\.id))
  }
}
