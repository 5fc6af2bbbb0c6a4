import SallyportConfiguration
import SallyportCrypto
import SallyportWire

/// The files that `init` writes: all that a new gateway needs to serve its first request.
struct InitialSetup {
  static let port: UInt16 = 8443
  static let samplePort: UInt16 = 8000
  static let group = "staff"
  /// The lifetime of the gateway's certificate. Apple's systems refuse a server's certificate that lasts longer.
  private static let leafDays = 825

  /// The lifetime of the client certificate for a first request. That identity is in no list of devices or tokens, so
  /// it must not outlive the trial.
  private static let trialDays = 1

  /// The host that devices dial; nil for a gateway that only this machine uses.
  let host: Host?
  let database: String
  let auditLog: String

  func files() throws(CryptoError) -> [NewFile] {
    let authority = try CertificateTemplate(.authority, commonName: "Sallyport CA", days: 3650).issue()
    let deviceAuthority = try CertificateTemplate(.authority, commonName: "Sallyport device CA", days: 3650).issue()
    let gateway = try CertificateTemplate(.server(names), commonName: "Sallyport gateway", days: Self.leafDays)
      .issue(by: authority)
    let client = try CertificateTemplate(
      .client, commonName: "first-user", organizationalUnits: [Self.group], days: Self.trialDays
    ).issue(by: authority)
    let settings = [
      NewFile(name: Configuration.defaultFileName, purpose: "the configuration", text: configuration),
      NewFile(name: ConfigurationSchema.fileName, purpose: "its schema, for editors", text: ConfigurationSchema.text),
    ]
    return try settings
      + authority.files(named: "ca", purpose: "the CA, which devices trust and which signs the next two certificates")
      + gateway.files(named: "gateway", purpose: "the gateway's certificate")
      + client.files(
        named: "client", purpose: "a certificate for first-user in the group \(Self.group), which expires in a day")
      + deviceAuthority.files(named: "device-ca", purpose: "the CA with which the gateway certifies devices")
      + [NewFile(name: "admin.token", purpose: "the admin API's token", text: randomToken() + "\n", isSecret: true)]
  }

  func nextSteps(in folder: OutputFolder) -> String {
    func file(_ name: String) -> String { folder.path(of: name).asShellWord }

    return """
      Next:
      1. Start the gateway:
           sallyport serve --config \(file(Configuration.defaultFileName))
      2. With any web server on 127.0.0.1:\(Self.samplePort), send a request through it. The certificate for this expires in a day:
           curl --noproxy '' --proxy https://\(localAuthority.asShellWord) --proxy-cacert \(file("ca.pem")) \
      --proxy-cert \(file("client.pem")) --proxy-key \(file("client.key")) http://127.0.0.1:\(Self.samplePort)/
      3. List your own servers under `servers`, and add users with `sallyport token new USER --group \(Self.group)`.
      4. Issue an access key, with which a user activates a device:
           sallyport access-key new erin --group \(Self.group) --config \(file(Configuration.defaultFileName))
      5. Move \(file("ca.key")) somewhere safe. The gateway doesn't need it, and it can make any identity.
      """
  }

  /// The listener's address, which is reachable from other machines only if `host` says that they will dial it.
  var listen: SocketAddress {
    let address: IPAddress =
      switch host {
      case nil, .name("localhost"): IPAddress(v4: 0x7F00_0001)
      case .address(let address) where address.scope == .loopback: address
      case .address(let address) where !address.isV4: IPAddress(bits: 0)
      case .name, .address: IPAddress(v4: 0)
      }
    return SocketAddress(address, port: Self.port)
  }

  var publicURL: Origin {
    Origin(scheme: .https, server: Endpoint(host ?? .name("localhost"), port: Self.port))
  }

  private var localAuthority: String {
    listen.address.scope == .loopback ? listen.description : "localhost:\(Self.port)"
  }

  private var names: [Host] {
    let loopback = ["localhost", "127.0.0.1", "::1"].compactMap { Host($0) }
    return [host].compactMap(\.self) + loopback.filter { $0 != host }
  }
}

extension CertifiedKey {
  /// The certificate and its key, as `NAME.pem` and `NAME.key`.
  func files(named name: String, purpose: String, keyPurpose: String = "its private key") throws(CryptoError)
    -> [NewFile]
  {
    [
      NewFile(name: "\(name).pem", purpose: purpose, text: try leaf.pem()),
      NewFile(name: "\(name).key", purpose: keyPurpose, text: try key.pem(), isSecret: true),
    ]
  }
}
