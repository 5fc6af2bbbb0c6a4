import FoundationEssentials
import SallyportWire
import TestSupport
import Testing

@testable import SallyportClient

@Suite struct GatewayTests {
  private func url(_ text: String) throws -> URL {
    try #require(URL(string: text))
  }

  @Test func aGatewayKeepsItsAddressesInOrderAndTrustsTheSystem() throws {
    let gateway = try Gateway(url("https://b.test:8443"), url("https://a.test"))

    #expect(try gateway.servers().map(\.description) == ["b.test:8443", "a.test:443"])
    #expect(gateway.trust == .system && gateway.trust.includesSystem && gateway.proxy == nil)
  }

  @Test(arguments: [[], ["http://a.test"], ["https://a.test", "a.test"]])
  func anAddressThatIsMissingOrNotHTTPSIsABadRequest(urls: [String]) throws {
    let gateway = try Gateway(urls: urls.map(url))

    #expect(#expect(throws: ClientError.self) { try gateway.servers() }?.code == .badRequest)
  }

  @Test func aTrustIsReadFromAFileAndCheckedWhenItIsUsed() throws {
    let scratch = try Scratch()
    try scratch.run("openssl req -x509 -newkey ed25519 -nodes -keyout key -subj /CN=ca -out ca.pem")
    try scratch.run("openssl x509 -in ca.pem -outform DER -out ca.der")

    let trust = try Trust(contentsOfFile: scratch.path("ca.der"), includesSystem: true)
    #expect(try trust == Trust(pem: scratch.text("ca.pem"), includesSystem: true))
    for unusable in [Trust(pem: ""), try Trust(contentsOfFile: scratch.path("key"))] {
      #expect(#expect(throws: ClientError.self) { try unusable.profile() }?.code == .badRequest)
    }
    let error = #expect(throws: CocoaError.self) { try Trust(contentsOfFile: scratch.path("missing")) }
    #expect(error?.code == .fileReadNoSuchFile)
  }
}
