import SallyportPolicy
import SallyportRegistry
import Testing

@Suite struct ClaimsTests {
  @Test(arguments: [
    DeviceClaims(osId: "arch", osVersion: nil), DeviceClaims(osId: "a", osVersion: "1", debugger: true),
  ])
  func aRestoreKeepsTheLatestClaims(latest: DeviceClaims) throws {
    let fixture = try RestoreFixture()
    var device = RegisteredDevice(id: "d1", user: "erin", groups: [], app: "mail", activated: 0)
    device.claims = DeviceClaims(osId: "debian", osVersion: "13")
    try fixture.write { try $0.save(device) }
    try fixture.backUp()
    device.claims = latest
    try fixture.write { try $0.save(device) }

    try fixture.restore()

    #expect(try fixture.open().device("d1")?.claims == latest)
  }
}
