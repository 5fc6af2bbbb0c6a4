import FoundationEssentials
import SallyportClient
import SallyportConfiguration

extension Command {
  static let listen = Command(
    name: "listen", summary: "Open a push channel, or take up the last one, and print its messages",
    options: [Option.store.required, .name, .count, .close, .via, .json],
    example: "sallyport listen --store ~/.sallyport",
    run: asyncCommand(runListen))
}

extension Option {
  fileprivate static let name = Option(
    flag: "--name", valueName: "NAME", help: "Which of the device's channels (default: default)")
  fileprivate static let count = Option(
    flag: "--count", valueName: "COUNT", help: "Exit after that many messages")
  fileprivate static let close = Option(flag: "--close", help: "Close the channel for good, and exit")
}

/// A line of `--json`.
private struct EventLine: Encodable {
  let event: String
  var token: String?
  var host: String?
  /// The message, which is printed in Base64.
  var data: Data?
  /// The message as text, if it is UTF-8.
  var text: String?
  var code: Int?
}

private func runListen(_ arguments: Arguments) async throws(CommandFailure) {
  guard var left = Int(arguments.value(of: .count) ?? "\(Int.max)"), left >= 0 else {
    throw arguments.usageError("--count takes a whole number")
  }
  let device = try await arguments.device()
  let channel = PushChannel(device: device, name: arguments.value(of: .name) ?? "default")
  if arguments.has(.close) { return try await mapFailure { try await channel.close() } }
  for await event in channel {
    // Leaving the loop would count a message as handled that nobody has seen.
    do { try print(event, asJSON: arguments.has(.json)) } catch { error.exit() }
    switch event {
    case .message: left -= 1
    case .opened: Task { await reportPauses(of: device) }
    case .closed:
      throw .failed(
        device.state == .wiped ? "its user or an administrator has wiped this device" : "the channel has been closed")
    case .error(let code, let description): throw .failed("\(description) (error \(code))".printable)
    case .pingFailed: break
    }
    // If this acknowledgement fails, the next run sends it.
    if left == 0 { return (try? await channel.acknowledge()) ?? () }
  }
}

/// Says why messages wait, since a channel is silent while its device may not read. Nobody could unlock the device in
/// this process, so a lock ends the command.
private func reportPauses(of device: Device) async {
  for await case .state(let state) in device.events {
    switch state {
    case .idleLocked, .offlineLocked, .locked, .passwordRequired:
      CommandFailure.failed("the device has been locked (\(state.rawValue)); its messages wait").exit()
    case .notEntitled where device.needsSignIn:
      Terminal.note("sallyport: messages wait until the user signs in again; run `sallyport login`")
    case .blocked, .notEntitled: Terminal.note("sallyport: messages wait while the device is \(state.rawValue)")
    case .authorized, .wiped, .expired: break
    }
  }
}

private func print(_ event: PushChannel.Event, asJSON: Bool) throws(CommandFailure) {
  let line =
    switch event {
    case .opened(let token, let host): EventLine(event: "opened", token: token, host: host)
    case .message(let data): EventLine(event: "message", data: data, text: String(validating: data, as: UTF8.self))
    case .closed(let token): EventLine(event: "closed", token: token)
    case .error(let code, _): EventLine(event: "error", code: code)
    case .pingFailed(let reason): EventLine(event: "ping-failed", code: reason)
    }
  if asJSON { return try Terminal.print(json: line) }
  switch event {
  case .opened(let token, let host): try Terminal.print("opened \(token) at \(host)".printable)
  case .message(let data):
    try Terminal.print(line.text.map { "message \($0.quoted)" } ?? "message base64 \(data.base64EncodedString())")
  case .pingFailed(let reason): try Terminal.print("ping-failed \(reason)")
  case .closed, .error: break
  }
}
