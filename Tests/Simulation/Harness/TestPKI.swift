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
      (name: "laptop", subject: "/CN=laptop", issuer: "devices-ca", options: client),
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
    let names = (authorities + leaves.map(\.name)).flatMap { ["\($0).pem", "\($0).key"] }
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
