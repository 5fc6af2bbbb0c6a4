/// One of the gateway's own endpoints, which clients call under `/.well-known/sallyport/`.
package enum DeviceEndpoint: Equatable, Sendable {
  case activate
  case login
  case vouch
  case routes
  case configuration
  case renew
  case unlock
  case storePassword
  case escrow
  case recover
  case lockout
  case confirmWipe
  case deactivate
  case authToken
  case openChannel
  case closeChannel(token: String)
  case channelEvents(token: String)
  case acknowledge(token: String)
  case logs(LogEndpoint)

  /// The start of every endpoint's path.
  package static var prefix: StaticString { "/.well-known/sallyport/" }
  /// The path of the page that says why a library must be updated. It is outside `prefix`, so that a browser may open it.
  package static var updatePage: StaticString { "/update-required" }
  /// The query parameter of `configuration` in which a device reports its app's version.
  package static let appVersionParameter = "appVersion"
  /// The query parameter of `configuration` in which a device reports the client library's version.
  package static let libraryVersionParameter = "libraryVersion"
  /// The query parameter of `configuration` in which a device reports the id of its machine.
  package static let machineIDParameter = "machineId"

  /// Finds the endpoint for the segments of a path that follow `prefix`.
  package init?(segments: some Collection<String>) {
    let segments = Array(segments)
    let token = segments.count > 2 ? segments[2] : ""
    let hasToken = segments.count > 2 && segments.starts(with: ["push", "channels"])
    let candidates: [DeviceEndpoint] =
      hasToken
      ? [.closeChannel(token: token), .channelEvents(token: token), .acknowledge(token: token)]
      : [
        .activate, .login, .routes, .configuration, .renew, .unlock, .confirmWipe, .deactivate, .authToken,
        .openChannel, .storePassword, .escrow, .recover, .lockout, .vouch,
      ] + LogEndpoint.allCases.map(Self.logs)
    let path = segments.joined(separator: "/")
    guard let match = candidates.first(where: { $0.relativePath == path }) else { return nil }
    self = match
  }

  /// The one HTTP method that the endpoint takes.
  package var method: String {
    switch self {
    case .routes, .configuration, .channelEvents, .storePassword: "GET"
    case .escrow, .recover, .lockout, .vouch: "POST"
    case .closeChannel: "DELETE"
    case .logs: "POST"
    case .activate, .login, .renew, .unlock, .confirmWipe, .deactivate, .authToken, .openChannel, .acknowledge: "POST"
    }
  }

  package var path: String { "\(Self.prefix)\(relativePath)" }

  private var relativePath: String {
    switch self {
    case .activate: "activate"
    case .login: "login"
    case .vouch: "vouch"
    case .routes: "routes"
    case .configuration: "configuration"
    case .renew: "renew"
    case .unlock: "unlock"
    case .storePassword: "store-password"
    case .escrow: "escrow"
    case .recover: "recover"
    case .lockout: "lockout"
    case .confirmWipe: "wiped"
    case .deactivate: "deactivate"
    case .authToken: "auth-token"
    case .openChannel: "push/channels"
    case .closeChannel(let token): "push/channels/\(token)"
    case .channelEvents(let token): "push/channels/\(token)/events"
    case .acknowledge(let token): "push/channels/\(token)/ack"
    case .logs(let endpoint): "logs/\(endpoint.rawValue)"
    }
  }
}
