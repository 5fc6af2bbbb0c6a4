import Glibc
import SallyportConfiguration
import SallyportControl
import SallyportCrypto
import SallyportWire

extension Command {
  static let deviceExport = Command(
    name: "device export", summary: "Enrol a device that can only import an identity, and write its file",
    operands: [Operand(name: "USER", help: "Whose device it is")],
    options: [.app, .out, .format, .name, .group, .appVersion, .certificateLifetime, .config, .json] + Option.adminAPI,
    example: "sallyport device export erin --app com.example.mail --out erin.p12 --group staff", run: runExport)
}

extension Option {
  fileprivate static let app = Option(flag: "--app", valueName: "ID", help: "Its app", isRequired: true)
  fileprivate static let out = Option(
    flag: "--out", valueName: "FILE",
    help: "A new file; its password is SALLYPORT_PASSWORD, or else is made up and printed",
    isRequired: true)
  fileprivate static let format = Option(
    flag: "--format", valueName: "FORMAT",
    help: "pkcs12 (the default), pkcs12-legacy for older systems, or mobileconfig for an Apple profile")
  fileprivate static let name = Option(flag: "--name", valueName: "NAME", help: "What lists call the device")
  fileprivate static let group = Option(
    flag: "--group", valueName: "GROUP", help: "A group of this device, beside its user's", isRepeatable: true)
  fileprivate static let appVersion = Option(
    flag: "--app-version", valueName: "VERSION", help: "The app's version, where apps demands one")
  fileprivate static let certificateLifetime: Option = .lifetime(default: "365d")
}

/// The kind of file that is written.
private enum ExportFormat {
  case pkcs12(PKCS12Encryption)
  case mobileconfig(RelaySettings)

  /// Reads `--format`. It asks for a profile's settings now, so that no device is enrolled if there can be no profile.
  init(_ arguments: Arguments, client: AdminClient) throws(CommandFailure) {
    switch arguments.value(of: .format) ?? "pkcs12" {
    case "pkcs12": self = .pkcs12(.modern)
    case "pkcs12-legacy": self = .pkcs12(.legacy)
    case "mobileconfig":
      let settings: RelaySettings = try client.result(of: .get, "relay-settings")
      printNotes(settings.notes)
      self = .mobileconfig(settings)
    case let other:
      throw arguments.usageError("--format takes pkcs12, pkcs12-legacy or mobileconfig, and not \(other.quoted)")
    }
  }

  /// Returns the file's bytes, and the password if one was made up that the user will need.
  func file(of enrolled: EnrolResponse, key: PrivateKey, user: String, chosenPassword: String?) throws(CommandFailure)
    -> (bytes: [UInt8], password: String?)
  {
    do {
      let identity = try CertifiedKey(chain: Certificate.all(in: Array(enrolled.certificate.utf8)), key: key)
      switch self {
      case .pkcs12(let encryption):
        let password = chosenPassword ?? randomText(count: 20)
        let archive = try identity.pkcs12(named: user, password: password, encryption: encryption)
        return (archive, chosenPassword == nil ? password : nil)
      case .mobileconfig(let settings):
        return (try AppleProfile(settings, identity: identity, password: chosenPassword).plist(), nil)
      }
    } catch {
      throw .failed("\(error)")
    }
  }
}

/// The body of `POST /api/v1/devices`.
private struct EnrolRequest: Encodable {
  let user: String
  let groups: [String]
  let app: String?
  let appVersion: String?
  let lifetime: Int?
  let name: String?
  let csr: String
}

/// The answer of `POST /api/v1/devices`: the new device's id and certificate.
private struct EnrolResponse: Decodable {
  let device: String
  let certificate: String
}

/// The output of `device export`.
private struct ExportResult: Encodable {
  let device: String
  let file: String
  /// The file's password, only if the command generated it and the file does not hold it.
  let password: String?
}

private func runExport(_ arguments: Arguments) throws(CommandFailure) {
  let path = arguments.value(of: .out) ?? ""
  let chosenPassword = environmentValue("SALLYPORT_PASSWORD")
  guard chosenPassword != "" else {
    throw arguments.usageError("SALLYPORT_PASSWORD is empty; unset it to have one made up")
  }
  let lifetime = try arguments.seconds(of: .certificateLifetime)
  let client = try AdminClient(arguments)
  let format = try ExportFormat(arguments, client: client)
  let key: PrivateKey
  let csr: String
  do {
    key = try PrivateKey()
    csr = try CertificateRequest(for: key).pem()
  } catch {
    throw .failed(error.description)
  }
  let request = EnrolRequest(
    user: arguments.operands[0], groups: arguments.values(of: .group), app: arguments.value(of: .app),
    appVersion: arguments.value(of: .appVersion), lifetime: lifetime, name: arguments.value(of: .name), csr: csr)

  // Before enrolling, so that a bad path leaves no device behind.
  let descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
  guard descriptor >= 0 else {
    let reason = systemError
    throw .failed("cannot create \(path.quoted), so no device was enrolled: \(reason)")
  }
  SignalCleanup.removeOnSignal([path])
  var isComplete = false
  defer { if !isComplete { unlink(path) } }
  defer { close(descriptor) }

  let enrolled: EnrolResponse = try client.result(of: .post, "devices", body: request)
  do throws(CommandFailure) {
    let file = try format.file(of: enrolled, key: key, user: request.user, chosenPassword: chosenPassword)
    guard write(bytes: file.bytes, to: descriptor), fsync(descriptor) == 0 else {
      let reason = systemError
      throw .failed("cannot write \(path.quoted): \(reason)")
    }
    SignalCleanup.keepFiles()
    try report(ExportResult(device: enrolled.device, file: path, password: file.password), arguments)
    if case .mobileconfig = format, chosenPassword == nil, !arguments.has(.json) {
      Terminal.note("It holds the device's key and needs no password, so whoever has it can connect as this user.")
    }
  } catch {
    throw CommandFailure(
      status: error.status,
      message: "\(error.message)\nThe device \(enrolled.device) is enrolled, but nobody has its key.")
  }
  isComplete = true
}

private func report(_ export: ExportResult, _ arguments: Arguments) throws(CommandFailure) {
  if arguments.has(.json) { return try Terminal.print(json: export) }
  Terminal.note("Wrote \(export.file.quoted) for the device \(export.device).")
  guard let password = export.password else { return }
  Terminal.note("Its password is stored nowhere and can't be shown again:")
  try Terminal.print(password)
}
