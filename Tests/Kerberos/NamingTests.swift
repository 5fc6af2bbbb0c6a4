import Testing

@testable import SallyportKerberos

struct NamingTests {
  private let users = UserMapping(realm: "HOME", domains: [("Work.example", "WORK")])

  @Test(arguments: [("bob", "bob@HOME"), ("Bob@work.EXAMPLE", "Bob@WORK"), ("zoë m", "zoë m@HOME")])
  func aUserMapsTo(user: String, principal: String) {
    #expect(users.user(named: user)?.localPart.description == principal)
  }

  @Test func aNameWithADomainIsAlsoAnEnterpriseName() {
    #expect(users.user(named: "ann@work.example")?.upn.description == "ann@work.example@WORK")
    #expect(users.user(named: "ann@work.example")?.upn.isEnterpriseName == true)
    #expect(users.user(named: "ann")?.upn == Principal("ann@HOME"))
  }

  @Test(arguments: [
    "", "a/admin", "a/admin@work.example", "x@OTHER", "x@HOME", "x@", "@work.example", "x@OTHER@work.example",
    #"x\@work.example"#, "x\0y", "x\n", "a/\u{301}b", "x@\u{301}OTHER", "x@wor\u{212A}.example",
    String(repeating: "x", count: 256),
  ])
  func aNameChoosesNeitherRealmNorInstance(user: String) {
    #expect(users.user(named: user) == nil)
  }

  @Test func twoSpellingsOfOneLetterAreTwoPrincipals() {
    #expect(users.user(named: "zo\u{EB}") != users.user(named: "zoe\u{308}"))
  }

  @Test func aServiceMayLeaveOutItsRealmOnlyWhereThereIsADefault() {
    #expect(Principal("HTTP/a.test", defaultRealm: "HOME")?.description == "HTTP/a.test@HOME")
    #expect(Principal("HTTP/a.test@WORK", defaultRealm: "HOME")?.realm == "WORK")
    #expect(Principal("HTTP/a.test") == nil)
    #expect(Principal("HTTP/@WORK") == nil)
  }
}
