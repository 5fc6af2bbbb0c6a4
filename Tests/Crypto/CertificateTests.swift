import FoundationEssentials
import SallyportCrypto
import TestSupport
import Testing

struct CertificateTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  private func certificate(_ subject: String, _ extensions: [String] = []) throws -> Certificate {
    try scratch.makeCertificate("one", subject: subject, extensions: extensions)
    return try Certificate.all(in: scratch.bytes("one.pem"))[0]
  }

  @Test(arguments: [
    ("otherName:msUPN;UTF8:upn@corp.test,email:mail@corp.test,email:second@corp.test", "mail@corp.test"),
    ("DNS:laptop.test,otherName:msUPN;UTF8:upn@corp.test", "upn@corp.test"),
    ("otherName:1.2.3.4;UTF8:other@corp.test", "Zoë"), ("otherName:msUPN;INTEGER:7", "Zoë"), ("DNS:laptop.test", "Zoë"),
  ])
  func theUserIsTheEmailElseTheUPNElseTheCommonName(names: String, user: String) throws {
    #expect(try certificate("/CN=Zoë", ["subjectAltName=\(names)"]).userName == user)
  }

  @Test func readsTheSubject() throws {
    let person = try certificate("/OU=staff/CN=Users/OU=R&D, Köln/CN=alice")
    #expect(person.userName == "alice")
    #expect(person.organizationalUnits == ["staff", "R&D, Köln"])
    #expect(try certificate("/O=nobody").userName == nil)
    #expect(abs(Double(person.expiry) - Date.now.timeIntervalSince1970 - 90 * 86400) < 600)
  }

  @Test func clientAuthenticationMustBeListed() throws {
    #expect(try certificate("/CN=a", ["extendedKeyUsage=serverAuth,clientAuth"]).hasClientAuthUsage)
    #expect(try !certificate("/CN=a", ["extendedKeyUsage=serverAuth"]).hasClientAuthUsage)
    #expect(try !certificate("/CN=a", ["extendedKeyUsage=anyExtendedKeyUsage"]).hasClientAuthUsage)
    #expect(try !certificate("/CN=a").hasClientAuthUsage)
  }

  @Test func aRetainedCertificateOutlivesItsFirstOwner() throws {
    let second = withExtendedLifetime(try certificate("/CN=alice")) { Certificate(retaining: $0.pointer) }
    #expect(second.userName == "alice")
  }

  @Test func readsABundleAsWindowsSavesIt() throws {
    try scratch.makeCertificate("a", subject: "/CN=a")
    try scratch.makeCertificate("b", subject: "/CN=b")
    let bundle = try "\u{FEFF}" + scratch.run("cat a.pem a.key; echo a remark; cat b.pem").replacing("\n", with: "\r\n")
    #expect(try Certificate.all(in: Array(bundle.utf8)).map(\.userName) == ["a", "b"])
  }

  @Test(arguments: [
    (":", "no certificate"), ("cat a.key", "no certificate"),
    ("openssl x509 -in a.pem -outform der; echo x", "damaged"),
    ("cat a.pem; sed 3d a.pem", "damaged"), ("cat a.pem; head -n 4 a.pem", "damaged"),
  ])
  func refusesAFileThatIsNotWhole(command: String, message: String) throws {
    try scratch.makeCertificate("a")
    try scratch.run("(\(command)) > bad.pem")
    let bytes = try scratch.bytes("bad.pem")
    let error = try #require(throws: CryptoError.self) { try Certificate.all(in: bytes) }
    #expect(error.description.contains(message))
    #expect(CryptoError("later").description == "later")
  }

  @Test func readsRevocationLists() throws {
    try scratch.makeCertificate("ca")
    try scratch.makeRevocationList("ca", nextUpdate: "20330518033320Z")
    let list = try scratch.bytes("ca.crl")
    let other = try scratch.bytes("ca.pem")
    #expect(
      try CertificateFile(list + other + list).revocationLists.map(\.nextUpdate) == [2_000_000_000, 2_000_000_000])
  }
}
