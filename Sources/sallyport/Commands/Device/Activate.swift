import SallyportClient
import SallyportConfiguration
import SallyportPolicy
import SallyportSecureStore

extension Command {
  static let activate = Command(
    name: "activate",
    summary: "Enrol this device with an access key or through another app, and keep its identity in a secure store",
    options: [
      .gateway, .user, .key, .with, .app, Option.store.required, .reportedVersion, .deviceName, .proxyCACert, .via,
      .replace, .json,
    ],
    example: "sallyport activate --gateway https://gateway.corp.example:8443 --user erin --key 7hq2m-x9c4t-k3wfa "
      + "--app com.example.mail --store ~/.sallyport", run: asyncCommand(runActivate))
}

extension Option {
  fileprivate static let gateway = Option(
    flag: "--gateway", valueName: "URL", help: "The gateway; with several, each is tried in turn", isRepeatable: true,
    alternative: with.flag)
  fileprivate static let user = Option(
    flag: "--user", valueName: "USER", help: "Whose key it is", alternative: with.flag)
  fileprivate static let key = Option(flag: "--key", valueName: "KEY", help: "The access key", alternative: with.flag)
  fileprivate static let with = Option(
    flag: "--with", valueName: "DIR",
    help: "In place of --gateway, --user and --key, the store of an app that vouches for this one")
  fileprivate static let app = Option(
    flag: "--app", valueName: "ID", help: "The app to enrol as", isRequired: true)
}

private func runActivate(_ arguments: Arguments) async throws(CommandFailure) {
  let device = try await mapFailure {
    do {
      return try await arguments.has(.with) ? arguments.activateWithVoucher() : arguments.activateWithKey()
    } catch let error as ClientError where error.code == .alreadyActivated {
      throw CommandFailure.failed("\(error); give --replace to enrol it anew".printable)
    }
  }
  await device.finishLinking()
  let id = device.id ?? ""
  let user = device.user ?? ""
  if arguments.has(.json) {
    return try Terminal.print(json: ["device": id, "user": user, "state": device.state.rawValue])
  }
  try Terminal.print("Activated as the device \(id) of \(user).".printable)
}

extension Arguments {
  private func required(_ option: Option) -> String { value(of: option) ?? "" }

  fileprivate func activateWithKey() async throws -> Device {
    let gateway = try gateway(at: .gateway)
    return try await Device.activate(
      store: required(.store), secret: enrolmentSecret(at: gateway), gateway: gateway, user: required(.user),
      accessKey: required(.key), app: required(.app), name: value(of: .deviceName),
      appVersion: value(of: .reportedVersion), replacing: has(.replace))
  }

  fileprivate func activateWithVoucher() async throws -> Device {
    if let other = [Option.gateway, .user, .key, .proxyCACert].first(where: has) {
      throw usageError("--with knows its gateway and user, so it takes no \(other.flag)")
    }
    guard realPath(of: required(.with)) != realPath(of: required(.store)) else {
      throw usageError("--with and --store name the same folder, but each app needs a store of its own")
    }
    let vouching = setting(.store, to: required(.with))
    let device = try vouching.lockedDevice()
    // Opening the store is the user's consent, which an unlock of some other app is not.
    try await vouching.unlock(device, allowingDelegate: false)
    var voucher = try await device.voucher()
    voucher.gateway.proxy = try localProxy()
    let secret = try StoreSecret(password: passwordOfNewApp(under: voucher.passwordPolicy), keyStorage: keyStorage())
    return try await Device.activate(
      store: required(.store), secret: secret, app: required(.app), vouchedBy: voucher, name: value(of: .deviceName),
      appVersion: value(of: .reportedVersion), replacing: has(.replace))
  }

  /// Returns the password of the store that is vouched for, or nil if it has none.
  private func passwordOfNewApp(under policy: PasswordPolicy?) throws(CommandFailure) -> String? {
    let hasOwn = environmentValue(StorePassword.newVariable) != nil
    let isShared = !hasOwn && environmentValue(StorePassword.variable) != nil
    let variable = isShared ? StorePassword.variable : StorePassword.newVariable
    if SecureStore.exists(at: try storeDirectory()) {
      return try store().knownPasswordStatus.hasPassword ? storePassword(variable: variable) : nil
    }
    guard hasOwn || policy?.isRequired != false else { return nil }
    return try storePassword(confirming: true, variable: variable, minimumLength: policy?.minimumLength)
  }
}
