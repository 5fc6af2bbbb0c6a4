import FoundationEssentials
import SallyportClient
import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportSecureStore
import SallyportTransport
import SallyportWire

extension Option {
  static let proxy = Option(
    flag: "--proxy", valueName: "URL", help: "In place of --store, the gateway; a token for it is SALLYPORT_TOKEN",
    isRepeatable: true)
  static let proxyCACert = Option(
    flag: "--proxy-cacert", valueName: "FILE", help: "The CAs to trust for the gateway (default: the system's)")
  static let proxyCert = Option(
    flag: "--proxy-cert", valueName: "FILE", help: "A client certificate for the gateway")
  static let proxyKey = Option(
    flag: "--proxy-key", valueName: "FILE", help: "Its key, if that is not in the same file")
  static let via = Option(
    flag: "--via", valueName: "URL", help: "A local proxy on the way to the gateway (default: SALLYPORT_VIA)")
  static let caCert = Option(
    flag: "--cacert", valueName: "FILE", help: "The CAs to trust for servers (default: the system's)")
  static let reportedVersion = Option(
    flag: "--app-version", valueName: "VERSION", help: "The app's version, where the gateway demands one")
  static let deviceName = Option(
    flag: "--name", valueName: "NAME", help: "The name under which a new device is listed (default: the host name)")
  static let replace = Option(
    flag: "--replace", help: "Replace the identity of a store that has one, and keep its files")

  /// The options of every command that goes through a gateway.
  static let client: [Option] = [.store, .proxy, .proxyCACert, .proxyCert, .proxyKey, .via]
}

/// The devices that the command has opened. They last until the process ends, which waits a moment for a log's upload.
private let openedDevices = Locked<[Device]>([])

extension Arguments {
  /// Makes a session, which goes through the device of `--store`, or else has the credential that the other options
  /// give.
  func session(_ configuration: SessionConfiguration = SessionConfiguration()) async throws(CommandFailure) -> (
    Session, Device?
  ) {
    var configuration = configuration
    configuration.trust = try trust(in: .caCert)
    if has(.store) {
      let device = try await device()
      return (Session(device: device, configuration: configuration), device)
    }
    guard has(.proxy) else { throw usageError("give either --store or --proxy") }
    return try (Session(gateway: gateway(at: .proxy), credential: credential(), configuration: configuration), nil)
  }

  func device() async throws(CommandFailure) -> Device {
    let device = try lockedDevice()
    try await mapFailure { try await unlock(device) }
    return device
  }

  /// Unlocks a device, and links it to the delegates that are running.
  func unlock(_ device: Device, allowingDelegate: Bool = true) async throws {
    // A store that needs an unlock key refuses any password untried, so none is asked for. The refused call reports
    // the lock to the gateway, and learns of a wipe.
    if device.store.knownPasswordStatus.needsUnlockKey { return try await device.unlock(password: "") }
    guard device.hasPassword else { return try await device.authorizeAutonomously() }
    try await unlockWithSecret(device, allowingDelegate: allowingDelegate)
  }

  /// The same with the first of these: the password in the environment, the saved key, a delegate, and the password
  /// from the terminal.
  func unlockWithSecret(_ device: Device, allowingDelegate: Bool = true) async throws {
    if let key = try foregroundKey(of: device.store) {
      try await device.unlock(password: key)
    } else {
      let isOpen = allowingDelegate ? try await unlockWithDelegate(device) : false
      if !isOpen { try await device.unlock(password: storePassword()) }
    }
    await device.finishLinking()
  }

  /// Returns what opens the store that a device is to enrol in. For a new one, the gateway's policy may ask for no password.
  func enrolmentSecret(at gateway: Gateway) async throws(CommandFailure) -> StoreSecret {
    let keyStorage = try keyStorage()
    if SecureStore.exists(at: try storeDirectory()) {
      let hasPassword = try store().knownPasswordStatus.hasPassword
      return StoreSecret(password: hasPassword ? try storeSecret() : nil, keyStorage: keyStorage)
    }
    // A gateway that can't be asked is reported by the enrolment.
    let isGiven = environmentValue(StorePassword.variable) != nil
    let policy = isGiven ? nil : try? await Device.passwordPolicy(of: gateway)
    if policy?.isRequired == false { return StoreSecret(password: nil, keyStorage: keyStorage) }
    let password = try storePassword(confirming: true, minimumLength: policy?.minimumLength)
    return StoreSecret(password: password, keyStorage: keyStorage)
  }

  func lockedDevice() throws(CommandFailure) -> Device {
    if let other = [Option.proxy, .proxyCACert, .proxyCert, .proxyKey].first(where: has) {
      throw usageError("--store knows its gateway and certificate, so it takes no \(other.flag)")
    }
    let proxy = try localProxy()
    let device = try CommandFailure.catching {
      try Device(store: store().directory, keyStorage: keyStorage(), proxy: proxy)
    }
    openedDevices.withLock { $0.append(device) }
    return device
  }

  func gateway(at option: Option) throws(CommandFailure) -> Gateway {
    try gateway(at: values(of: option), givenAs: option.flag)
  }

  /// Makes the gateway from its URLs. `source` is the flag or operand that they came from.
  func gateway(at texts: [String], givenAs source: String) throws(CommandFailure) -> Gateway {
    let urls = try texts.map { text throws(CommandFailure) in
      guard let url = URL(string: text.contains("://") ? text : "https://\(text)"), url.scheme?.lowercased() == "https",
        url.host() != nil
      else { throw usageError("\(source) takes https://HOST:PORT, and not \(text.quoted)") }
      return url
    }
    return try Gateway(urls: urls, trust: trust(in: .proxyCACert), proxy: localProxy())
  }

  /// Parses HOST:PORT. An IPv6 address may lack its brackets, as in ssh's `%h:%p`.
  func server(_ text: String) throws(CommandFailure) -> Endpoint {
    let bracketed = text.lastIndex(of: ":").map { "[\(text[..<$0])]\(text[$0...])" }
    guard let server = Endpoint(text) ?? bracketed.flatMap({ Endpoint($0) }) else {
      throw usageError("\(text.quoted) is not HOST:PORT")
    }
    return server
  }

  func contents(ofFileAt path: String, for option: Option) throws(CommandFailure) -> [UInt8] {
    do { return try readFile(at: path) } catch {
      throw usageError("cannot read \(path.quoted) of \(option.flag): \(error)")
    }
  }

  /// Reads a secret from the environment, or else from the terminal.
  func secret(_ variable: String, prompt question: String) throws(CommandFailure) -> String {
    if let value = environmentValue(variable) { return value }
    guard let typed = Prompt()?.secret("\(question): ") else {
      throw usageError("no password was given; set \(variable)")
    }
    return String(decoding: typed, as: UTF8.self)
  }

  private func text(in option: Option) throws(CommandFailure) -> String? {
    try value(of: option).map { path throws(CommandFailure) in
      CertificateFile.pem(of: try contents(ofFileAt: path, for: option))
    }
  }

  func trust(in option: Option) throws(CommandFailure) -> Trust {
    guard let pem = try text(in: option) else { return .system }
    do { _ = try Certificate.all(in: Array(pem.utf8)) } catch {
      throw usageError("the file of \(option.flag) can't be used as PEM, DER or PKCS #7: \(error)")
    }
    return Trust(pem: pem)
  }

  func localProxy() throws(CommandFailure) -> URL? {
    guard let text = value(of: .via) ?? environmentValue("SALLYPORT_VIA"), !text.isEmpty else { return nil }
    // The text stays out of the message, since it may hold a password.
    guard let url = URL(string: text.contains("://") ? text : "http://\(text)"), url.scheme == "http" else {
      throw usageError("--via and SALLYPORT_VIA take http://HOST:PORT")
    }
    return url
  }

  private func credential() throws(CommandFailure) -> GatewayCredential {
    if let certificate = try text(in: .proxyCert) {
      return .certificate(certificate, key: try text(in: .proxyKey) ?? certificate)
    }
    guard !has(.proxyKey) else { throw usageError("--proxy-key needs --proxy-cert") }
    guard let token = environmentValue("SALLYPORT_TOKEN"), !token.isEmpty else {
      throw usageError("the gateway needs a credential: give --proxy-cert and --proxy-key, or set SALLYPORT_TOKEN")
    }
    return .token(token)
  }
}
