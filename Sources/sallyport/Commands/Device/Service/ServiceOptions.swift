import FoundationEssentials
import SallyportClient
import SallyportConfiguration

// What the commands of the group `service` share.

extension Operand {
  static let serviceID = Operand(name: "ID", help: "The service's id")
}

extension Option {
  static let serviceVersion = Option(
    flag: "--service-version", valueName: "VERSION", help: "The service's version, if it has several")
  static let saveIn = Option(
    flag: "--save-in", valueName: "FOLDER",
    help: "The folder of the store under which the files that arrive are kept (default: Inbox)")
}

extension Arguments {
  var inbox: String { value(of: .saveIn) ?? "Inbox" }

  /// Opens the device, after the gateway has had the chance to say which services there are.
  func authorizedDevice() async throws(CommandFailure) -> Device {
    let device = try await device()
    try await mapFailure { try await device.authorize() }
    return device
  }
}

extension Device {
  /// Returns the services that the administrator lists for the user's apps, this one included. Nil means any id or version.
  func listedServices(id: String?, version: String? = nil) -> [LocalService] {
    (configuration?.localServices ?? []).filter {
      (id == nil || $0.id == id) && (version == nil || $0.version == version)
    }
  }
}

extension LocalService {
  /// The id and the version, for a message.
  var title: String { version.map { "\(id) \($0)" } ?? id }
}

/// The parameters of a request or an answer, and its files, as `--json` prints them.
struct ServiceLine: Encodable {
  /// The other app.
  let app: String
  let method: String
  /// The parameters, which are printed in Base64.
  let data: Data
  /// The parameters as text, if they are UTF-8.
  let text: String?
  /// The paths of the files in this app's store.
  let files: [String]

  init(app: String, method: String, parameters: Data, files: [String]) {
    self.app = app
    self.method = method
    data = parameters
    text = String(validating: parameters, as: UTF8.self)
    self.files = files
  }

  /// What stands for parameters that are not text.
  var base64: String { "base64 \(data.base64EncodedString())" }
}
