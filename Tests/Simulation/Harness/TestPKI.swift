import SallyportCrypto
import SallyportTransport
import SallyportWire
import TestSupport

/// The keys and certificates of all simulations, made once.
///
/// They are Ed25519 with fixed serial numbers, so a handshake has the same length in every run.
struct TestPKI {
  static let shared: TestPKI = {
    do { return try TestPKI() } catch { preconditionFailure("cannot make the test certificates: \(error)") }
  }()

  /// The PEM files, by name.
  let files: [String: [UInt8]]
  /// The TLS of every simulated server. Its certificate is from `intranet-ca`, for `*.corp.test`.
  let server: TLSServerProfile
  /// The TLS of clients, by the name of the certificate that they show.
  private let clients: [String?: TLSClientProfile]

  private init() throws {
    let scratch = try Scratch()
    let authorities = ["users-ca", "devices-ca", "intranet-ca", "other-ca"]
    let server = "-addext extendedKeyUsage=serverAuth -addext subjectAltName=DNS:"
    let client = "-addext extendedKeyUsage=clientAuth"
    let leaves = [
      (name: "gateway", subject: "/CN=gateway", issuer: "intranet-ca", options: server + "gateway.test"),
      (name: "server", subject: "/CN=server", issuer: "intranet-ca", options: server + "'*.corp.test'"),
      (name: "alice", subject: "/CN=alice/OU=staff", issuer: "users-ca", options: client),
    ]
    func request(_ name: String, subject: String, days: Int) -> String {
      "openssl req -x509 -newkey ed25519 -nodes -days \(days) -subj \(subject) -keyout \(name).key -out \(name).pem"
    }
    for name in authorities { try scratch.run(request(name, subject: "/CN=\(name)", days: 900) + " -set_serial 1") }
    for (index, leaf) in leaves.enumerated() {
      try scratch.run(
        request(leaf.name, subject: leaf.subject, days: 90) + " -set_serial \(index + 2) -CA \(leaf.issuer).pem"
          + " -CAkey \(leaf.issuer).key -addext basicConstraints=CA:FALSE \(leaf.options)")
    }
    // The gateway holds a device's first day against the simulated clock, and only `openssl ca` can backdate.
    let signing =
      "[ca]\ndefault_ca=ca\ndatabase=index\nserial=serial\nnew_certs_dir=.\npolicy=names\n[names]\ncommonName=supplied\n"
    try scratch.write("ca.cnf", signing + "[device]\nbasicConstraints=CA:FALSE\nextendedKeyUsage=clientAuth\n")
    try scratch.run(
      "touch index && echo 05 > serial && openssl req -new -newkey ed25519 -nodes -subj /CN=laptop -keyout laptop.key"
        + " | openssl ca -batch -config ca.cnf -extensions device -md default -in /dev/stdin -cert devices-ca.pem"
        + " -keyfile devices-ca.key -startdate 20230101000000Z -days 90 -notext -out laptop.pem")
    let names = (authorities + leaves.map(\.name) + ["laptop"]).flatMap { ["\($0).pem", "\($0).key"] }
    let files = Dictionary(uniqueKeysWithValues: try names.map { ($0, try scratch.bytes($0)) })
    self.files = files

    func certificates(_ name: String) throws -> [Certificate] { try Certificate.all(in: files["\(name).pem"] ?? []) }
    func credential(_ name: String) throws -> CertifiedKey {
      try CertifiedKey(chain: certificates(name), key: PrivateKey(pem: files["\(name).key"] ?? []))
    }
    self.server = try TLSServerProfile(credential: credential("server"), clients: nil, resumption: .seconds(7200))
    let trust = try TrustAnchors(includesSystem: false, certificates: certificates("intranet-ca"))
    let anonymous = try TLSClientProfile(trust: trust, versions: .tls12 ... .tls13, legacyVersions: nil)
    clients = [
      nil: anonymous,
      "alice": try TLSClientProfile(like: anonymous, presenting: credential("alice"), pins: []),
      "laptop": try TLSClientProfile(like: anonymous, presenting: credential("laptop"), pins: []),
    ]
  }

  func client(showing certificate: String?) -> TLSClientProfile {
    guard let profile = clients[certificate] else { preconditionFailure("there is no such certificate") }
    return profile
  }

  /// Returns when a certificate expires, in seconds since 1970.
  func expiry(of name: String) throws -> Int {
    try Certificate.all(in: files["\(name).pem"] ?? [])[0].expiry
  }
}
