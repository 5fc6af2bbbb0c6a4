import FoundationEssentials
import SallyportClient
import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportSecureStore

extension Command {
  static let login = Command(
    name: "login", summary: "Enrol this device, or sign it in again, through the company's identity provider",
    operands: [Operand(name: "URL", help: "The gateway; an enrolled store knows its own", isRequired: false)],
    options: [
      .usualStore, .proxyCACert, .noBrowser, .app, .reportedVersion, .deviceName, .timeout, .via, .replace,
      .json,
    ],
    example: "sallyport login https://gateway.corp.example:8443 --store ~/.sallyport", run: asyncCommand(runLogin))
}

extension Option {
  fileprivate static let noBrowser = Option(flag: "--no-browser", help: "Only print the address to sign in at")
  fileprivate static let app = Option(
    flag: "--app", valueName: "ID", help: "The app to enrol as (default: the store's, or sallyport)")
  fileprivate static let timeout = Option(
    flag: "--timeout", valueName: "DURATION", help: "How long to wait for the sign-in (default: 10m)")
}

private func runLogin(_ arguments: Arguments) async throws(CommandFailure) {
  let directory = try arguments.storeDirectory()
  let isNew = !SecureStore.exists(at: directory)
  guard !isNew || !arguments.operands.isEmpty else {
    throw arguments.usageError("there is no store in \(directory.printable), so give the gateway's URL")
  }
  let gateway = try arguments.gateway(at: arguments.operands, givenAs: "URL")
  let timeout = try arguments.seconds(of: .timeout) ?? 600
  let secret = try await arguments.enrolmentSecret(at: gateway)
  let opensBrowser = !arguments.has(.noBrowser)
  let device = try await mapFailure {
    do {
      return try await Device.login(
        store: directory, secret: secret, gateway: gateway, app: arguments.value(of: .app),
        name: arguments.value(of: .deviceName), appVersion: arguments.value(of: .reportedVersion),
        replacing: arguments.has(.replace), timeout: .seconds(timeout)
      ) { await show($0, inBrowser: opensBrowser) }
    } catch let error as ClientError where error.code == .alreadyActivated || error.code == .unauthenticated {
      throw CommandFailure.failed("\(error); give --replace to enrol it anew".printable)
    } catch let error as ClientError where error.code == .gatewayUntrusted {
      throw CommandFailure.failed("\(error); give the gateway's CA with --proxy-cacert".printable)
    }
  }
  await device.finishLinking()
  let id = device.id ?? ""
  let user = device.user ?? ""
  let deadline = device.signInBy.map { Timestamp(unixTime: Int($0.timeIntervalSince1970)) }
  if arguments.has(.replace), device.store.agentAddress != nil {
    Terminal.note("The running agent is still the old device. Start it again, or run `sallyport agent install`.")
  }
  if arguments.has(.json) {
    let result = ["device": id, "user": user, "state": device.state.rawValue, "signInBy": deadline?.text]
    return try Terminal.print(json: result.compactMapValues(\.self))
  }
  try Terminal.print("Signed in as \(user), on the device \(id).".printable)
  if let deadline { try Terminal.print("Run `sallyport login` again by \(deadline.date.formatted(.iso8601)).") }
}

private func show(_ address: URL, inBrowser: Bool) async {
  Terminal.note("Sign in at this address, with a browser on this machine:\n\(address.absoluteString)")
  guard inBrowser, await !Browser.open(address) else { return }
  Terminal.note("No browser could be started, so open the address yourself.")
}
