import FoundationEssentials
import SallyportConfiguration
import SallyportControl
import SallyportCrypto
import SallyportPolicy
import SallyportWire

extension Command {
  static let profileApple = Command(
    name: "profile apple", summary: "Print the profile with which an MDM gives Apple devices the relay",
    options: [.gatewayHost, .config], example: "sallyport profile apple > sallyport.mobileconfig", run: runApple)

  static let profileAppleDeclaration = Command(
    name: "profile apple-declaration", summary: "Print the same as declarations, for iOS and macOS 27",
    options: [.assetURL, .gatewayHost, .config],
    example: "sallyport profile apple-declaration --asset-url https://mdm.corp.example/sallyport", run: runDeclaration)

  static let profileChrome = Command(
    name: "profile chrome", summary: "Print the policies with which Chrome and Edge use the gateway",
    options: [.pacURL, .gatewayHost, .config], example: "sallyport profile chrome > sallyport.json", run: runChrome)

  static let profileFirefox = Command(
    name: "profile firefox", summary: "Print the policies with which Firefox uses the gateway",
    options: [.certificates, .pacURL, .gatewayHost, .config],
    example: "sallyport profile firefox --certificates certificates > policies.json", run: runFirefox)
}

extension Option {
  fileprivate static let assetURL = Option(
    flag: "--asset-url", valueName: "URL", help: "The https:// address below which the MDM serves the assets")
  fileprivate static let pacURL = Option(
    flag: "--pac-url", valueName: "URL", help: "Where browsers fetch the PAC file (default: it is in the policy)")
  fileprivate static let certificates = Option(
    flag: "--certificates", valueName: "DIR", help: "A folder in which to write the CA files that the policy names")
}

/// The default of Firefox's `network.standard-url.max-length`, which is also the most that a preference holds.
private let firefoxURLLimit = 1 << 20
private let placeholderAssetURL = "https://mdm.invalid/sallyport"

private func runApple(_ arguments: Arguments) throws(CommandFailure) {
  let settings = try relaySettings(arguments)
  let plist = try explaining { () throws(ProfileError) in try AppleProfile(enrollingBySCEP: settings).plist() }
  try Terminal.print(String(decoding: plist.last == .lineFeed ? plist.dropLast() : plist[...], as: UTF8.self))
}

private func runDeclaration(_ arguments: Arguments) throws(CommandFailure) {
  let assetURL = try arguments.url(of: .assetURL, schemes: ["https"])
  let settings = try relaySettings(arguments)
  if assetURL == nil {
    printNotes(["the assets are at \(placeholderAssetURL); give your MDM's address with --asset-url"])
  }
  let base = assetURL ?? placeholderAssetURL
  try printIndented(AppleDeclarations(settings, assetURL: base.hasSuffix("/") ? String(base.dropLast()) : base))
}

private func relaySettings(_ arguments: Arguments) throws(CommandFailure) -> RelaySettings {
  let configuration = try arguments.configuration()
  let gateway = try arguments.gateway(of: configuration)
  let settings = try explaining { () throws(ProfileError) in try RelaySettings(of: configuration, gateway: gateway) }
  if configuration.registry?.scepCredential == nil {
    Terminal.note("warning: registry.scep is not set, so no device can enrol with this yet")
  }
  printNotes(settings.notes + ["the MDM must replace \(SCEPKeys.challengePlaceholder) with a new key for each device"])
  return settings
}

private func runChrome(_ arguments: Arguments) throws(CommandFailure) {
  let setup = try BrowserSetup(arguments)
  // Chrome would load no script, and send everything direct.
  guard RequestTarget(setup.pacURL)?.server != setup.gateway else {
    throw arguments.usageError(
      "Chrome can't fetch a PAC file from the gateway, which asks for a certificate; leave --pac-url out, or name a copy"
    )
  }
  try printIndented(
    ChromePolicies(of: setup.configuration, gateway: setup.gateway, pacURL: setup.pacURL, trust: setup.trust))
}

private func runFirefox(_ arguments: Arguments) throws(CommandFailure) {
  let setup = try BrowserSetup(arguments)
  if setup.pacURL.utf8.count > firefoxURLLimit {
    throw .failed("the PAC file is too large for a policy of Firefox; serve it, and give its address with --pac-url")
  }
  let files = setup.trust.authorities.map { NewFile(name: $0.fileName, purpose: $0.name, text: $0.pem) }
  if let path = arguments.value(of: .certificates) {
    let folder = OutputFolder(path: path)
    // A file's name follows from its contents, so one that is there from an earlier run can stay.
    try folder.create(
      files.filter { FileManager.default.contents(atPath: folder.path(of: $0.name)) != Data($0.text.utf8) })
  } else if !files.isEmpty {
    printNotes(["Firefox reads the CAs from files; write them with --certificates DIR"])
  }
  try printIndented(FirefoxPolicies(pacURL: setup.pacURL, trust: setup.trust))
}

/// What the policies of both browsers are made from.
private struct BrowserSetup {
  let configuration: Configuration
  let gateway: Endpoint
  let pacURL: String
  let trust: DeviceTrust

  init(_ arguments: Arguments) throws(CommandFailure) {
    let givenURL = try arguments.url(of: .pacURL, schemes: ["https", "http"])
    let configuration = try arguments.configuration()
    let gateway = try arguments.gateway(of: configuration)
    self.configuration = configuration
    self.gateway = gateway
    pacURL = givenURL ?? PACFile.dataURL(of: pacScript(for: configuration.accessList, gateway: gateway))
    trust = try explaining { () throws(ProfileError) in try DeviceTrust(of: configuration) }
    printNotes(trust.notes)
  }
}

extension Arguments {
  fileprivate func gateway(of configuration: Configuration) throws(CommandFailure) -> Endpoint {
    try gatewayEndpoint(
      publicURL: configuration.publicURL, certificate: configuration.credential.leaf,
      listen: configuration.listen)
  }

  fileprivate func url(of option: Option, schemes: [String]) throws(CommandFailure) -> String? {
    guard let text = value(of: option) else { return nil }
    guard let url = URL(string: text, encodingInvalidCharacters: false), schemes.contains(url.scheme ?? ""),
      url.host() != nil
    else { throw usageError("\(option.flag) takes an https:// address, and not \(text.quoted)") }
    return text
  }
}

/// Prints to stderr what a profile or a policy can't express.
func printNotes(_ notes: [String]) {
  for note in notes { Terminal.note("note: \(note)") }
}

private func explaining<Value>(_ make: () throws(ProfileError) -> Value) throws(CommandFailure) -> Value {
  do {
    return try make()
  } catch {
    throw .failed(error.description)
  }
}

/// Prints JSON over several lines, since people review these files and merge them with others.
private func printIndented(_ value: some Encodable) throws(CommandFailure) {
  let encoder = JSONEncoder()
  encoder.outputFormatting = [.prettyPrinted, .sortedKeys, .withoutEscapingSlashes]
  guard let json = try? encoder.encode(value) else { throw .failed("cannot put the result into JSON") }
  for line in json.split(separator: .lineFeed) { try Terminal.print(encodedJSON: line) }
}
