public import FoundationEssentials
import SallyportPolicy

/// Makes requests through a gateway, as `URLSession` does without one.
///
/// Whatever fails throws a `ClientError`, unless it is a handler of the app's own that threw. Cancelling the Swift task
/// that awaits a call cancels the request.
public final class Session: Sendable {
  public let configuration: SessionConfiguration
  /// The session's cookies, or nil if they are switched off.
  public let cookies: CookieStorage?

  package let router: RequestRouter
  let clock: any ClientClock
  let cache: HTTPCache?
  let hsts: HSTSStore
  let plainHosts: [HostPattern]
  let pushes = PushedResponses()
  let credentials: CredentialCache

  /// Makes a session that goes through a device. Sessions of one device share its connection to the gateway.
  public convenience init(device: Device, configuration: SessionConfiguration = SessionConfiguration()) {
    self.init(through: device.access, configuration: configuration, sharedCookies: device.cookies)
  }

  public convenience init(
    gateway: Gateway, credential: GatewayCredential, configuration: SessionConfiguration = SessionConfiguration()
  ) {
    self.init(
      through: CredentialAccess(to: gateway, as: credential), configuration: configuration,
      sharedCookies: CookieStorage())
  }

  private init(through access: any GatewayAccess, configuration: SessionConfiguration, sharedCookies: CookieStorage) {
    self.configuration = configuration
    cookies =
      switch configuration.cookies {
      case .shared: sharedCookies
      case .storage(let storage): storage
      case .off: nil
      }
    router = RequestRouter(through: access, configuration: configuration)
    clock = access.clock
    cache =
      configuration.cacheCapacity > 0
      ? access.store.map { HTTPCache(in: $0, capacity: configuration.cacheCapacity) } : nil
    hsts = HSTSStore(in: access.store, clock: clock)
    plainHosts = configuration.plainHTTPHosts.compactMap(HostPattern.init)
    credentials = CredentialCache(through: access, kerberos: configuration.kerberos)
  }

  deinit {
    Task { @NetworkActor [router, pushes] in
      pushes.removeAll()
      router.close()
    }
  }

  /// Makes a task that can be suspended, watched and measured. It starts when it is first awaited.
  public func task(with request: Request) -> SessionTask {
    SessionTask(request, in: self)
  }

  public func data(from url: URL) async throws -> (Data, Response) {
    try await data(for: Request(url: url))
  }

  public func data(for request: Request) async throws -> (Data, Response) {
    try await task(with: request).data()
  }

  /// Returns once the response's head has arrived. The task is then the sequence of the body's chunks.
  public func chunks(for request: Request) async throws -> (SessionTask, Response) {
    let task = task(with: request)
    return (task, try await task.response())
  }

  /// Sends a request with this body. A request that would be a GET becomes a POST.
  public func upload(for request: Request, from body: Request.Body) async throws -> (Data, Response) {
    var request = request
    request.method = request.method == "GET" ? "POST" : request.method
    request.body = body
    return try await data(for: request)
  }

  /// Saves the response's body in a file. See `SessionTask.download(to:)`.
  @discardableResult public func download(for request: Request, to destination: FileLocation) async throws -> Response {
    try await task(with: request).download(to: destination)
  }

  /// Opens a WebSocket at a `wss://` or `ws://` URL, and returns once the server has agreed.
  public func webSocket(for request: Request, protocols: [String] = [], maximumMessageSize: Int = 16 << 20) async throws
    -> WebSocket
  {
    try await WebSocket.open(request, protocols: protocols, maximumMessageSize: maximumMessageSize, in: self)
  }

  /// Opens a connection for any protocol over TCP.
  public func stream(toHost host: String, port: UInt16, isSecure: Bool = false) async throws -> StreamTask {
    try await StreamTask.open(toHost: host, port: port, isSecure: isSecure, in: self)
  }

  /// Empties the HTTP cache.
  public func removeCachedResponses() async throws {
    try await blocking { [cache] in try cache?.removeAll() }
  }
}
