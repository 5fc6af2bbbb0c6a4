public import FoundationEssentials
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportPolicy

/// The settings that the administrator has made for this app and this user.
public struct AppConfiguration: Sendable, Equatable {
  /// One of an app's servers.
  public struct Server: Sendable, Equatable, Codable {
    /// The server's name or address.
    public let host: String
    /// The server's port, or nil if the administrator has given none.
    public let port: UInt16?
    /// The server's rank. Priority 1 is tried first.
    public let priority: Int

    /// Describes a server, such as for a `Simulation`.
    public init(host: String, port: UInt16? = nil, priority: Int = 1) {
      self.host = host
      self.port = port
      self.priority = priority
    }
  }

  /// An app's servers, as they provide a service to other apps.
  public struct ServiceProvider: Sendable, Equatable, Codable {
    /// The service's id.
    public let id: String
    /// The version of the service that is provided, if it has versions.
    public let version: String?
    /// The id of the app whose servers these are.
    public let app: String
    /// The servers that provide the service.
    public let servers: [Server]

    /// Describes a provider, such as for a `Simulation`.
    public init(id: String, version: String? = nil, app: String, servers: [Server]) {
      self.id = id
      self.version = version
      self.app = app
      self.servers = servers
    }
  }

  /// The user's groups.
  public let groups: [String]
  /// The app's own servers.
  public let servers: [Server]
  /// The services that the user may use, of this app and others.
  public let services: [ServiceProvider]
  /// The services that apps of this user may provide on this machine. See `Device.localServices`.
  public let localServices: [LocalService]
  /// The TLS versions that the gateway lets no connection use, such as `TLSv1.1`.
  public let blockedProtocols: [String]
  let settings: AppSetting

  /// Decodes the app's `config`, as JSON would be decoded.
  /// - Throws: `DecodingError` if it doesn't fit the type.
  public func settings<Settings: Decodable>(as _: Settings.Type) throws -> Settings {
    try JSONDecoder().decode(Settings.self, from: settingsJSON)
  }

  /// The app's `config` as JSON.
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
    localServices = configuration.localProviders.flatMap { app in
      app.services.map { LocalService(id: $0.id, version: $0.version, app: app.id) }
    }
    blockedProtocols = configuration.blockedProtocols
    settings = configuration.settings
  }
}

extension [AppConfiguration.Server] {
  /// Tries the servers by priority, and at random within one, until `connect` succeeds.
  /// - Throws: What `connect` threw last, or a `ClientError` with the code `badRequest` if there is no server.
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
