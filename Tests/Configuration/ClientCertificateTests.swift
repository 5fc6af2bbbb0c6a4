import SallyportCrypto
import SallyportPolicy
import TestSupport
import Testing

@testable import SallyportConfiguration

private let export = "openssl pkcs12 -export -in own.pem -inkey own.key -certfile ca.pem -out own.p12"

struct ClientCertificateTests {
  let fixture: ConfigurationFixture

  init() throws {
    fixture = try ConfigurationFixture()
    try fixture.scratch.makeCertificate("own", subject: "/CN=own")
  }

  private func chain(of files: String) throws -> [String?]? {
    let configuration = try fixture.load(
      ConfigurationFixture.server(with: "client_certificate: \(files)") + "\n  - {host: b.test, allow: everyone}")
    let credentials = configuration.accessList.rules.map { configuration.serverCredentials[ObjectIdentifier($0)] }
    #expect(credentials[1] == nil)
    return credentials[0]?.chain.map(\.commonName)
  }

  @Test func aPEMPair() throws {
    #expect(try chain(of: "{certificate: own.pem, key: own.key}") == ["own"])
  }

  @Test(arguments: ["pä ss#", "pä ss#\n", "\u{FEFF}pä ss#\r\n"])
  func anArchiveWithItsPasswordAsSaved(password: String) throws {
    try fixture.scratch.run("\(export) -passout 'pass:pä ss#'")
    try fixture.scratch.write("password", password)
    #expect(try chain(of: "{pkcs12: own.p12, password_file: password}") == ["own", "ca"])
  }

  @Test func anArchiveWithoutAPassword() throws {
    try fixture.scratch.run("\(export) -passout pass:")
    #expect(try chain(of: "{pkcs12: own.p12}") == ["own", "ca"])
  }

  @Test func theAdviceForAnOldArchiveWorks() throws {
    try fixture.scratch.run("\(export) -legacy -passout pass:")
    try fixture.expectRefusal(ofServerWith: "client_certificate: {pkcs12: own.p12}", saying: "pkcs12 -legacy -noenc")
    try fixture.scratch.run("openssl pkcs12 -legacy -noenc -in own.p12 -out new.pem -passin pass:")
    #expect(try chain(of: "{certificate: new.pem, key: new.pem}") == ["own", "ca"])
  }

  @Test func warnsOfAnArchivesExpiry() throws {
    try fixture.scratch.makeCertificate("own", days: 5)
    try fixture.scratch.run("\(export) -passout pass:")
    let warnings = try fixture.warnings(of: ConfigurationFixture.server(with: "client_certificate: {pkcs12: own.p12}"))
    #expect(warnings.map { $0.contains("expires at") } == [true])
  }

  @Test(arguments: [
    ("{pkcs12: own.p12}", "it needs a password"), ("{pkcs12: own.p12, password_file: wrong}", "the password is wrong"),
    ("{pkcs12: own.p12, password_file: padded}", "starts or ends with a space"),
    ("{pkcs12: own.pem}", "not a PKCS #12 file"), ("{pkcs12: cut.p12}", "not a PKCS #12 file"),
    ("{pkcs12: keyless.p12}", "no private key"), ("{pkcs12: own.p12, key: own.key}", "`pkcs12` is given too"),
    ("{certificate: own.pem, key: own.key, password_file: wrong}", "no `pkcs12`"),
    ("{certificate: own.pem}", #""key" is missing"#), ("{certificate: own.pem, key: ca.key}", "does not belong"),
    ("own.p12", "not a set of keys"),
  ])
  func refusesBadFiles(files: String, phrase: String) throws {
    try fixture.scratch.run(
      """
      \(export) -passout pass:right && echo wrong > wrong && echo 'right ' > padded \
      && head -c 200 own.p12 > cut.p12 \
      && openssl pkcs12 -export -nokeys -in own.pem -passout pass: -out keyless.p12
      """)
    try fixture.expectRefusal(ofServerWith: "client_certificate: \(files)", saying: phrase)
  }
}
