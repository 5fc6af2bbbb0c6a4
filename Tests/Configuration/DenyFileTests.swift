import SallyportPolicy
import SallyportWire
import TestSupport
import Testing

@testable import SallyportConfiguration

private let denyingFile = "deny: [inline.test, {file: blocked.txt}]"

struct DenyFileTests {
  let fixture: ConfigurationFixture

  init() throws { fixture = try ConfigurationFixture() }

  private func expectList(_ text: String, denies denied: [String], spares spared: [String]) throws {
    try fixture.scratch.write("blocked.txt", text)
    let list = try fixture.load(denyingFile).accessList
    let found = try (denied + spared).filter { host in
      let target = Endpoint(try #require(Host(host)), port: 443)
      return if case .denied = list.entry(for: target) { true } else { false }
    }
    #expect(found == denied)
  }

  @Test(arguments: ["", "\u{FEFF}"], ["\n", "\r\n", "\r", " \t# remark\n\n  "])
  func aListAsSaved(start: String, lineEnd: String) throws {
    try expectList(
      start + ["One.Test.", "*.below.test", ".squid.test", "10.1.0.0/16", "fd00::1"].joined(separator: lineEnd),
      denies: ["inline.test", "one.test", "a.below.test", "squid.test", "a.b.squid.test", "10.1.2.3", "fd00::1"],
      spares: ["a.one.test", "below.test", "notsquid.test", "10.2.0.1"])
  }

  @Test func aHostsFileDeniesItsNamesButNotItsAddressesOrTheMachine() throws {
    try expectList(
      "127.0.0.1 localhost\nfe80::1%lo0 localhost\n0.0.0.0 0.0.0.0\n0.0.0.0\tads.test b.test\n10.0.0.1 c.test\n",
      denies: ["ads.test", "b.test", "c.test"], spares: ["localhost", "127.0.0.1", "10.0.0.1", "a.ads.test"])
  }

  @Test(arguments: [
    ("a.test b.test", "more than one host"), ("a.test,b.test", "an entry of its own"),
    ("https://a.test/", "leave out the scheme"), ("bücher.test", "xn--"), ("||a.test^", "not a host"),
    ("10.1.2.3/16", "write 10.1.0.0/16"),
  ])
  func aBadLineIsNamedInItsOwnFile(line: String, phrase: String) throws {
    try fixture.scratch.write("blocked.txt", "# List\r\n\r\n\(line)\r\n")
    let message = try fixture.refusal(of: denyingFile)
    #expect(message.hasPrefix("blocked.txt:3: ") && message.contains(phrase), "\(message)")
  }

  @Test func oddLinesOfAHostsFileGetOneWarningAndTheRestLoads() throws {
    let odd = ["192.0.2.7", "*.wild.test", "bücher.test", "a..test good.test", "x/y", "-/-"].map { "0.0.0.0 \($0)" }
    let text = (["0.0.0.0 first.test"] + odd + ["0.0.0.0 last.test"]).joined(separator: "\n")
    try expectList(text, denies: ["first.test", "good.test", "last.test"], spares: ["192.0.2.7", "a.wild.test"])

    let warnings = try fixture.warnings(of: denyingFile)
    #expect(warnings.count == 1)
    #expect(warnings.allSatisfy { $0.hasPrefix("blocked.txt:2: 6 lines") && $0.contains(#"line 2: "192.0.2.7""#) })
  }

  @Test(arguments: ["gzip", "iconv -t UTF-16"])
  func whatIsNotUTF8IsRefused(filter: String) throws {
    try fixture.scratch.run("echo a.test | \(filter) > blocked.txt")
    #expect(try fixture.refusal(of: denyingFile).hasPrefix("blocked.txt: this is not UTF-8 text"))
  }

  @Test func warnsOfAListWithoutHosts() throws {
    try fixture.scratch.write("blocked.txt", "# List\n")
    #expect(try fixture.warnings(of: denyingFile).map { $0.contains("lists no host") } == [true])
  }
}
