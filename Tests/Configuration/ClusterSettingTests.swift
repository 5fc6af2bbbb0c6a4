import SallyportPolicy
import SallyportWire
import Testing

@testable import SallyportConfiguration

struct ClusterSettingTests {
  let fixture: ConfigurationFixture

  init() throws { fixture = try ConfigurationFixture() }

  @Test func membersInEveryForm() throws {
    let rule = try fixture.rule(
      with:
        #"cluster: [{address: Spare.test., priority: 2}, 10.1.0.5:8443, "[fd00::5]:443", "fd00::6", {address: b.test}]"#
    )
    let members = try #require(rule.cluster).members
    #expect(members.map(\.host) == ["10.1.0.5", "fd00::5", "fd00::6", "b.test", "spare.test"].map { Host($0) })
    #expect(members.map(\.port) == [8443, 443, nil, nil, nil])
    #expect(members.map(\.priority) == [1, 1, 1, 1, 2])
  }

  @Test(arguments: [
    ("[]", "the list is empty"), ("https://b.test", "not a host"), ("b.test:0", "not a host"),
    ("'*.test'", "not a host"), ("b.test, c.test", "not a host"), ("[b.test, B.test.]", "already listed on line 4"),
    ("{priority: 2}", #""address" is missing"#), ("{address: b.test, priority: 0}", "from 1 to 65535"),
  ])
  func refusesABadCluster(cluster: String, phrase: String) throws {
    try fixture.expectRefusal(ofServerWith: "cluster: \(cluster)", saying: phrase)
  }

  @Test func membersAreBounded() throws {
    let members = (1...65).map { "10.1.0.\($0)" }
    #expect(try fixture.rule(with: "cluster: \(Array(members.dropLast()))").cluster?.members.count == 64)
    try fixture.expectRefusal(ofServerWith: "cluster: \(members)", saying: "at most 64")
  }
}
