import SallyportCrypto
import SallyportPolicy
import SallyportWire
import TestSupport
import Testing

@testable import SallyportConfiguration

struct PinTests {
  let fixture: ConfigurationFixture

  init() throws { fixture = try ConfigurationFixture() }

  private func pin(of name: String) throws -> String {
    let digest = try fixture.scratch.run(
      """
      openssl x509 -in \(name).pem -pubkey -noout | openssl pkey -pubin -outform der | openssl dgst -sha256 -binary \
      | openssl base64
      """)
    return String(digest.trimmed)
  }

  @Test(arguments: ["[sha256//<1>, sha256//<2>]", "sha256//<1>;sha256//<2>", "SHA256/<1> ; sha256/<2>"])
  func pinsFromOpenSSLAreTheKeysDigests(form: String) throws {
    let pins = try form.replacing("<1>", with: pin(of: "ca")).replacing("<2>", with: pin(of: "gateway"))
    let configuration = try fixture.load(ConfigurationFixture.server(with: "pins: \(pins)"))
    let digests = (configuration.clientAuthorities + configuration.credential.chain).compactMap(\.publicKeyDigest)
    #expect(digests.count == 2 && configuration.accessList.rules[0].pins == Set(digests))
  }

  @Test(arguments: ["sha256/", "sha256//"])
  func base64MayStartWithASlash(prefix: String) throws {
    let pins = try fixture.rule(with: "pins: \(prefix)\(String(repeating: "/", count: 42))8=").pins
    #expect(Array(pins) == [Digest(hex: String(repeating: "f", count: 64))])
  }

  @Test(arguments: ["<>=", "sha1//<>=", "sha256//<>", "sha256//<>A", "sha256//<>=;", "sha256//\(digestA)", "ca.pem"])
  func refusesABadPin(form: String) throws {
    let pin = form.replacing("<>", with: String(repeating: "A", count: 43))
    try fixture.expectRefusal(ofServerWith: "pins: \(pin)", saying: "is not a pin")
  }

  @Test func anEmptyListDoesNotTurnPinningOff() throws {
    try fixture.expectRefusal(ofServerWith: "pins: []", saying: "the list is empty")
  }
}
