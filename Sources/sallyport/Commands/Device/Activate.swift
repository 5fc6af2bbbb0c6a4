import SallyportClient
import SallyportConfiguration

extension Command {
  static let activate = Command(
    name: "activate", summary: "Enrol this device with an access key, and keep its identity in a secure store",
    options: [
      .gateway, .user, .key, .app, Option.store.required, .reportedVersion, .deviceName, .proxyCACert, .via, .replace,
      .json,
    ],
    example: "sallyport activate --gateway https://gateway.corp.example:8443 --user erin --key 7hq2m-x9c4t-k3wfa "
      + "--app com.example.mail --store ~/.sallyport", run: asyncCommand(runActivate))
}

extension Option {
  fileprivate static let gateway = Option(
    flag: "--gateway", valueName: "URL", help: "The gateway; with several, each is tried in turn", isRepeatable: true,
    isRequired: true)
  fileprivate static let user = Option(
    flag: "--user", valueName: "USER", help: "Whose key it is", isRequired: true)
  fileprivate static let key = Option(flag: "--key", valueName: "KEY", help: "The access key", isRequired: true)
  fileprivate static let app = Option(
    flag: "--app", valueName: "ID", help: "The app to enrol as", isRequired: true)
}

private func runActivate(_ arguments: Arguments) async throws(CommandFailure) {
  func required(_ option: Option) -> String { arguments.value(of: option) ?? "" }
  let gateway = try arguments.gateway(at: .gateway)
  let directory = required(.store)
  let secret = try await arguments.enrolmentSecret(at: gateway)
  let device = try await mapFailure {
    do {
      return try await Device.activate(
        store: directory, secret: secret, gateway: gateway, user: required(.user), accessKey: required(.key),
        app: required(.app), name: arguments.value(of: .deviceName), appVersion: arguments.value(of: .reportedVersion),
        replacing: arguments.has(.replace))
    } catch let error as ClientError where error.code == .alreadyActivated {
      throw CommandFailure.failed("\(error); give --replace to enrol it anew".printable)
    }
  }
  let id = device.id ?? ""
  let user = device.user ?? ""
  if arguments.has(.json) {
    return try Terminal.print(json: ["device": id, "user": user, "state": device.state.rawValue])
  }
  try Terminal.print("Activated as the device \(id) of \(user).".printable)
}
