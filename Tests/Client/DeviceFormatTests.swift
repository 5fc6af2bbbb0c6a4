import FoundationEssentials
import SallyportCrypto
import SallyportPolicy
import SallyportSecureStore
import SallyportWire
import TestSupport
import Testing

@testable import SallyportClient
@testable import SallyportDeviceCore

/// The records that a device has written, which every later release must read. Add to these texts, and change none.
@Suite struct DeviceFormatTests {
  static let enrolment = """
    {"app":"com.example.mail","certificate":"CERTIFICATE","device":"d1","gateways":["https://gateway.test:8443"],\
    "key":"KEY","trust":{"includesSystem":false,"pem":"AUTHORITY"},"user":"erin"}
    """
  static let contact = """
    {"date":821692800.5,"view":{"app":{"config":{"days":7},"servers":[{"host":"mail.test","port":8443,"priority":1}]},\
    "blockedProtocols":["SSLv3"],"certificateExpires":"2027-01-18T08:00:00.000Z","gatewayAuthorities":["AUTHORITY"],\
    "groups":["staff"],"idleLock":900,"offlineLock":86400,"renewAfter":"2027-01-15T08:00:00.000Z",\
    "routes":[{"host":"wiki.test","ports":[[443,443]],"way":"forward"},{"host":"*.cdn.test","way":"direct"}],\
    "services":[{"app":"com.example.docs","id":"print","servers":[{"host":"docs.test","priority":2}],"version":"1"}],\
    "state":"active","updateUrl":"https://apps.test/","user":"erin"}}
    """
  static let ticket = """
    {"bytes":"AQID","clockOffset":-3,"expiry":4000000000,"kdcs":{"CORP.TEST":["dc1:88"]},"user":"kim@CORP.TEST"}
    """

  @Test func eachRecordIsFoundWhereItWasPutAndLosesNothing() async throws {
    let scratch = try Scratch()
    try scratch.run(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=kim -keyout k -out c")
    let pems = try ["certificates": "c", "key": "k"].mapValues { try Trust(contentsOfFile: scratch.path($0)).pem }
    let store = try SecureStore.create(at: scratch.path("store"), password: "password")
    // The SHA-256 of the host, app.test.
    let ticketName = Digest(of: Array("app.test".utf8).span).hex
    for (folder, name, text) in [
      ("enrolment", "device", Self.enrolment), ("contact", "device", Self.contact), ("kerberos", "login", Self.ticket),
      ("tickets", ticketName, Self.ticket), ("identities", "any", try json(of: pems)),
    ] {
      try store.createDirectory(at: ".sallyport/\(folder)", withIntermediateDirectories: true)
      try store.write(Data(text.utf8), toFile: ".sallyport/\(folder)/\(name)")
    }

    let files = DeviceFiles(in: store)
    #expect(try json(of: files.enrolment()) == Self.enrolment)
    #expect(try json(of: files.contact()) == Self.contact)
    #expect(try files.contact()?.date == Date(timeIntervalSince1970: 1_800_000_000.5))
    #expect(try ClientIdentities(in: store).all().map(\.name) == ["kim"])
    let tickets = KerberosTickets(
      through: DeviceAccess(store: store, appVersion: nil, proxy: nil), settings: KerberosSettings())
    for stored in await [tickets.login(), tickets.ticket(for: .name("app.test"))] {
      #expect(try json(of: stored) == Self.ticket)
    }
  }

  func json(of value: some Encodable) throws -> String {
    let encoder = JSONEncoder()
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
    return String(decoding: try encoder.encode(value), as: UTF8.self)
  }
}
