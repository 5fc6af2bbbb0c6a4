import SallyportPolicy
import SallyportWire
import Testing

struct IdentityTests {
  @Test func anyOneEntryOfAnAudienceSuffices() {
    let audience = Audience(users: ["carol"], groups: ["staff"], apps: ["mail"])
    #expect(audience.includes(alice))
    #expect(audience.includes(Identity(user: "carol")))
    #expect(audience.includes(Identity(user: "bob", app: "mail")))
    #expect(!audience.includes(bob))
    #expect(Audience(isEveryone: true).includes(bob))
    #expect(!Audience().includes(alice))
  }

  @Test func aNameCountsOnlyInItsOwnKindAndCase() {
    let audience = Audience(users: ["carol"], groups: ["staff"], apps: ["mail"])
    #expect(!audience.includes(Identity(user: "staff", groups: ["mail", "Staff"], app: "carol")))
  }

  @Test func endsAtItsExpiry() {
    let identity = Identity(user: "alice", expiry: 100)
    #expect(identity.isValid(atUnixTime: 99))
    #expect(!identity.isValid(atUnixTime: 100))
    #expect(alice.isValid(atUnixTime: .max))
  }

  @Test func theDirectoryAddsGroupsToTokensAndCertificates() throws {
    let known = try #require(Digest(hex: String(repeating: "a", count: 64)))
    let unknown = try #require(Digest(hex: String(repeating: "b", count: 64)))
    let directory = UserDirectory(tokens: [known: alice], groups: ["ops": ["alice", "carol"], "staff": ["alice"]])
    #expect(directory.identity(forToken: known)?.groups == ["ops", "staff"])
    #expect(directory.identity(forToken: unknown) == nil)
    #expect(directory.addingGroups(to: bob).groups.isEmpty)

    let carol = directory.addingGroups(to: Identity(user: "carol", device: "phone", app: "mail", expiry: 5))
    #expect(carol.groups == ["ops"])
    #expect((carol.device, carol.app, carol.expiry) == ("phone", "mail", 5))
  }
}
