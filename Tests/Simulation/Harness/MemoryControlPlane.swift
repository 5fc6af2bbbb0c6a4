import SallyportPolicy
import SallyportProxy
import SallyportTransport
import SallyportWire

// What stands in for the control plane and the log files. A simulation has one thread, so nothing here is locked.

/// A registry that a test changes directly. It starts with dave's device `laptop`.
final class MemoryRegistry: DeviceRegistry, @unchecked Sendable {
  var isCurrent = true
  var mayBeBehind = false
  var disabledUsers: Set<CaselessName> = []
  var signingKeys = SigningKeys([])
  var laptop: RegisteredDevice? = RegisteredDevice(
    id: "laptop", user: "dave", groups: ["staff"], app: "mail", activated: 0)
  var users: [RegisteredUser] = []
  /// The completions of `catchUp`, which wait until the test calls them.
  var catchUps: [() -> Void] = []
  /// Runs after the next lookup of a device, as the registry's own thread might.
  var afterNextLookup: (() -> Void)?

  func device(_ id: String) -> (device: RegisteredDevice, isUserDisabled: Bool)? {
    defer { afterNextLookup.take()?() }
    guard let laptop, laptop.id == id else { return nil }
    return (laptop, disabledUsers.contains(CaselessName(laptop.user)))
  }

  func user(id: String) -> RegisteredUser? { users.first { $0.id == id } }
  func user(named name: CaselessName) -> RegisteredUser? { users.first { name.matches($0.name) } }
  func users(formerlyNamed name: CaselessName) -> [RegisteredUser] { [] }
  func noteConnection(of device: String, from address: IPAddress) {}

  func catchUp(for loop: EventLoop, completion: @escaping () -> Void) {
    let callback = loop.threadSafeCallback { (_: Bool) in completion() }
    catchUps.append { callback(true) }
  }
}

final class MemoryLog: LogSink, @unchecked Sendable {
  private(set) var lines: [Substring] = []

  func write(_ bytes: [UInt8]) {
    lines += String(decoding: bytes, as: UTF8.self).split(separator: "\n")
  }
}

/// Answers every request to the gateway's own endpoints with 404.
final class NoEndpoints: LocalEndpoints, LocalEndpointHandler {
  func makeHandler(for session: DownstreamSession) -> any LocalEndpointHandler { self }
  var visitorSignIn: (any VisitorSignIn)? { nil }

  func serve(_ request: RequestHead, on stream: any IncomingStream) {
    stream.sendResponse(ResponseHead(status: 404), to: request.method, message: "There is no control plane.")
  }

  func sessionWasReauthorized(rejection: Termination?) {}
  func closeEventStreams() {}
}
