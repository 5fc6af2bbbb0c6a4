import FoundationEssentials
import SallyportWire
import Testing

@testable import SallyportClient

@Suite struct ChallengeTests {
  @Test(arguments: [
    (#"Basic realm="a, \"b\"", charset="UTF-8""#, [#"Basic a, "b""#]),
    ("basic charset=x, REALM = bare", ["Basic bare"]),
    (#"Digest realm="d", nonce="Basic", Basic realm="b""#, ["Basic b"]),
    (#"Basic realm="b", NTLM, Negotiate YWJj=="#, ["Negotiate -", "Basic b"]), ("Basic", ["Basic -"]),
    (#"Bearer error="Basic realm=x""#, []), (#"realm="x", ,, ""#, []), ("", []),
  ])
  func readsTheOffersThatItCanAnswer(field: String, expected: [String]) {
    let origin = Origin(scheme: .https, server: Endpoint(.name("app.test"), port: 443))
    let challenges = Challenge.all(in: ["WWW-Authenticate": field], from: origin, among: [.negotiate, .basic])
    #expect(challenges.map { "\($0.method) \($0.realm ?? "-")" } == expected)
  }

  @Test(arguments: [
    ("Kim@corp.example ", "Kim@CORP.EXAMPLE"), ("kim/admin@CORP", "kim/admin@CORP"), ("kim@Odd.Realm", "kim@Odd.Realm"),
    ("kim", nil), (#"CORP\kim"#, nil), ("kim@", nil), ("kim@a@b", nil),
  ])
  func readsAUserAsPeopleTypeIt(typed: String, expected: String?) {
    var settings = KerberosSettings()
    settings.kdcs = ["Odd.Realm": ["dc1"]]
    #expect(settings.principal(of: typed).map { "\($0)" } == expected)
  }

  @Test func aRealmListedInLowerCaseIsStillTheUsualOne() throws {
    var settings = KerberosSettings()
    settings.kdcs = ["corp.example": ["dc1", "dc2:750"]]
    #expect(settings.principal(of: "kim@corp.example").map { "\($0)" } == "kim@CORP.EXAMPLE")
    #expect(try settings.servers(of: "CORP.EXAMPLE").map(\.description) == ["dc1:88", "dc2:750"])
    #expect(try settings.servers(of: "OTHER.EXAMPLE").map(\.description) == ["other.example:88"])
  }
}
