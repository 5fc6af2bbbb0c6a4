public import FoundationEssentials
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportPolicy

/// The settings that the administrator has made for this app and this user.
public struct AppConfiguration: Sendable, Equatable {
  public struct Server: Sendable, Equatable, Codable {
    public let host: String
    public let port: UInt16?
    /// The server's rank. Priority 1 is tried first.
    public let priority: Int
  }

  /// An app's servers, as they provide a service to other apps.
  public struct ServiceProvider: Sendable, Equatable, Codable {
    public let id: String
    public let version: String?
    public let app: String
    public let servers: [Server]
  }

  public let groups: [String]
  /// The app's own servers.
  public let servers: [Server]
  public let services: [ServiceProvider]
  /// The TLS versions that the gateway lets no connection use, such as `TLSv1.1`.
  public let blockedProtocols: [String]
  let settings: AppSetting

  /// Decodes the app's `config`, as JSON would be decoded.
  public func settings<Settings: Decodable>(as _: Settings.Type) throws -> Settings {
    try JSONDecoder().decode(Settings.self, from: settingsJSON)
  }

  public var settingsJSON: Data { (try? JSONEncoder().encode(settings)) ?? Data("{}".utf8) }

  /// Returns the providers of a service. Without a version, it returns those of every version.
  public func providers(ofService id: String, version: String? = nil) -> [ServiceProvider] {
    services.filter { $0.id == id && (version == nil || $0.version == version) }
  }
}

extension AppConfiguration {
  init(_ configuration: DeviceConfiguration) {
    func server(_ server: DeviceView.Server) -> Server {
      Server(host: server.host, port: server.port, priority: server.priority)
    }
    groups = configuration.groups
    servers = configuration.servers.map(server)
    services = configuration.services.map {
      ServiceProvider(id: $0.id, version: $0.version, app: $0.app, servers: $0.servers.map(server))
    }
    blockedProtocols = configuration.blockedProtocols
    settings = configuration.settings
  }
}

extension [AppConfiguration.Server] {
  /// Tries the servers by priority, and at random within one, until `connect` succeeds. Throws the last failure.
  public func select<Value>(
    isolation: isolated (any Actor)? = #isolation, _ connect: (AppConfiguration.Server) async throws -> Value
  ) async throws -> Value {
    var failure: any Error = ClientError(.badRequest, "the administrator has listed no server")
    for server in shuffled().sorted(by: { $0.priority < $1.priority }) {
      do { return try await connect(server) } catch { failure = error }
      if Task.isCancelled { break }
    }
    throw failure
  }
}
