import SallyportWire
import Testing

@testable import SallyportPolicy

private let special = ["127.0.0.1", "::1", "169.254.1.1", "fe80::1", "224.0.0.1", "ff02::1", "0.0.0.0", "::"]

private func permits(
  _ candidate: String, port: UInt16 = 443, under rule: Rule, isNamed: Bool = false, deny: [String] = [],
  listener: String = "10.0.0.250"
) throws -> Bool {
  let addressGuard = try AddressGuard(
    accessList: accessList(rule, deny: deny), listeners: [SocketAddress(#require(IPAddress(listener)), port: 8443)],
    interfaceAddresses: [#require(IPAddress("10.0.0.250"))])
  return try addressGuard.prohibition(
    of: SocketAddress(#require(IPAddress(candidate)), port: port), under: rule, isNamed: isNamed) == nil
}

struct AddressGuardTests {
  @Test(arguments: ["10.0.0.1", "fd00::1", "11.0.0.1", "2a00::1"])
  func aListedNameMayBePrivateOrPublic(address: String) throws {
    #expect(try permits(address, under: rule("a.test")))
    #expect(try permits(address, under: rule("*.test")))
  }

  @Test(arguments: special)
  func aSpecialAddressIsRefusedUnlessNamed(address: String) throws {
    #expect(try !permits(address, under: rule("a.test")))
    #expect(try !permits(address, under: rule("0.0.0.0/0")))
    #expect(try !permits(address, under: rule("a.test", networks: ["0.0.0.0/0", "::/0"])))
    #expect(try permits(address, under: rule(address)))
    #expect(try permits(address, under: rule("a.test"), isNamed: true))
    #expect(try permits(address, under: rule("a.test", networks: [address])))
  }

  @Test(arguments: special + ["10.0.0.1", "fd00::1", "64:ff9b::a00:1"])
  func theCatchAllReachesOnlyPublicAddresses(address: String) throws {
    #expect(try !permits(address, under: rule("*"), isNamed: true))
    #expect(try permits("11.0.0.1", under: rule("*")))
  }

  @Test func networksConfineEvenAWrittenAddress() throws {
    let confined = try rule("a.test", networks: ["10.1.0.0/16", "127.0.0.0/8"])
    #expect(try permits("10.1.0.5", under: confined))
    #expect(try permits("127.0.0.2", under: confined))
    #expect(try !permits("10.2.0.5", under: confined, isNamed: true))
    #expect(try !permits("11.0.0.1", under: confined))
  }

  @Test func denyAppliesToResolvedAddresses() throws {
    let confined = try rule("a.test", networks: ["10.0.0.0/8"])
    #expect(try !permits("10.9.0.1", under: confined, isNamed: true, deny: ["10.9.0.0/16"]))
    #expect(try permits("10.8.0.1", under: confined, deny: ["10.9.0.0/16"]))
  }

  @Test(arguments: [
    ("127.0.0.1", "127.0.0.1", false), ("127.0.0.1", "0.0.0.0", false), ("127.0.0.1", "127.0.0.2", true),
    ("0.0.0.0", "127.0.0.2", false), ("0.0.0.0", "10.0.0.250", false), ("::", "::1", false),
    ("0.0.0.0", "10.0.0.1", true),
  ])
  func theGatewayIsNeverItsOwnTarget(listener: String, candidate: String, isPermitted: Bool) throws {
    #expect(try permits(candidate, port: 8443, under: rule(candidate), listener: listener) == isPermitted)
    #expect(try permits(candidate, port: 8444, under: rule(candidate), listener: listener))
  }
}
