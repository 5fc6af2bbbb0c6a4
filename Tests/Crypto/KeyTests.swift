import SallyportCrypto
import SallyportWire
import TestSupport
import Testing

struct KeyTests {
  let scratch: Scratch

  init() throws {
    scratch = try Scratch()
    try scratch.makeCertificate("a")
  }

  @Test(arguments: ["cat a.key", "openssl ec -in a.key", "cat a.pem a.key"])
  func aKeyInAnyPEMFormMatchesOnlyItsCertificate(command: String) throws {
    let chain = try Certificate.all(in: scratch.bytes("a.pem"))
    let key = try PrivateKey(pem: Array(scratch.run(command).utf8))
    #expect(try CertifiedKey(chain: chain, key: key).leaf === chain[0])
    #expect(throws: CryptoError.self) { try CertifiedKey(chain: chain, key: PrivateKey()) }
    #expect(throws: CryptoError.self) { try CertifiedKey(chain: [], key: key) }
  }

  @Test(arguments: [
    ("openssl pkey -in a.key -aes128 -passout pass:secret", "the key in it is encrypted"),
    ("openssl ec -in a.key -aes128 -passout pass:secret", "the key in it is encrypted"),
    ("cat a.pem", "it holds no private key in PEM form"), (":", "it holds no private key in PEM form"),
  ])
  func saysWhyAKeyCannotBeRead(command: String, message: String) throws {
    let bytes = try Array(scratch.run(command).utf8)
    #expect(#expect(throws: CryptoError.self) { try PrivateKey(pem: bytes) }?.description == message)
  }

  @Test func issuedCertificatesServeTheirPurposeAndNoOther() throws {
    let authority = try CertificateTemplate(.authority, commonName: "CA", days: 9).issue()
    let hosts = [Host.name("gateway.test"), .address(IPAddress(bits: 1))]
    let server = try CertificateTemplate(.server(hosts), commonName: "gateway", days: 9).issue(by: authority)
    let client = try CertificateTemplate(.client, commonName: "Zoë", organizationalUnits: ["a", "b"], days: 9)
      .issue(by: authority)
    for (name, credential) in [("ca", authority), ("server", server), ("client", client)] {
      try scratch.write("\(name).pem", credential.leaf.pem())
    }

    func verifies(_ arguments: String) throws -> Bool {
      try scratch.shell("openssl verify -x509_strict -auth_level 2 -CAfile ca.pem \(arguments)").status == 0
    }
    #expect(try verifies("-purpose sslserver -verify_hostname gateway.test -verify_ip ::1 server.pem"))
    #expect(try verifies("-purpose sslclient client.pem"))
    #expect(try !verifies("-verify_hostname other.test server.pem"))
    #expect(try !verifies("-purpose sslclient server.pem"))
    #expect(try !verifies("-purpose sslserver client.pem"))
    #expect(client.leaf.userName == "Zoë" && client.leaf.organizationalUnits == ["a", "b"])
  }

  @Test func aNameTooLongForACertificateIsAnErrorWithOpenSSLsReason() {
    let template = CertificateTemplate(.client, commonName: String(repeating: "a", count: 65), days: 1)
    #expect(#expect(throws: CryptoError.self) { try template.issue() }?.description.contains("too long") == true)
  }
}
