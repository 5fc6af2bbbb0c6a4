import FoundationEssentials
import SallyportClient
import TestSupport
import Testing

@Suite struct ClientIdentityTests {
  @Test func anIdentityTellsItsUserItsExpiryAndWhichCertificateItIs() throws {
    let scratch = try Scratch()
    func read(_ name: String) throws -> ClientIdentity {
      try ClientIdentity(pkcs12: Data(scratch.bytes("\(name).p12")), password: "word")
    }
    for name in ["first", "second"] {
      try scratch.makeCertificate(name, subject: "/CN=erin", days: 30)
      try scratch.run("openssl pkcs12 -export -in \(name).pem -inkey \(name).key -passout pass:word -out \(name).p12")
    }
    let identity = try read("first")

    #expect(identity.name == "erin")
    #expect((identity.expires.timeIntervalSince(Date()) / 86400).rounded() == 30)
    #expect(try read("first").id == identity.id)
    #expect(try read("second").id != identity.id)
  }
}
