public import FoundationEssentials
import SallyportPolicy

/// Makes requests through a gateway, as `URLSession` does without one.
///
/// Whatever fails throws a `ClientError`, unless it is a handler of the app's own that threw. Cancelling the Swift task
/// that awaits a call cancels the request.
public final class Session: Sendable {
  public let configuration: SessionConfiguration
  /// Nil if cookies are switched off.
  public let cookies: CookieStorage?

  package let router: Router
  let cache: HTTPCache?
  let strictHosts: StrictHosts
  let plainHosts: [HostPattern]
  let pushes = Pushes()
  let credentials: Credentials

  /// Sessions of one device share its connection to the gateway.
  public convenience init(device: Device, configuration: SessionConfiguration = SessionConfiguration()) {
    self.init(through: device.runtime, configuration: configuration, sharedCookies: device.cookies)
  }

  public convenience init(
    gateway: Gateway, credential: GatewayCredential, configuration: SessionConfiguration = SessionConfiguration()
  ) {
    self.init(
      through: CredentialAccess(to: gateway, as: credential), configuration: configuration,
      sharedCookies: CookieStorage())
  }

  private init(through access: any Access, configuration: SessionConfiguration, sharedCookies: CookieStorage) {
    self.configuration = configuration
    cookies =
      switch configuration.cookies {
      case .shared: sharedCookies
      case .storage(let storage): storage
      case .off: nil
      }
    router = Router(through: access, configuration: configuration)
    cache =
      configuration.cacheCapacity > 0
      ? access.store.map { HTTPCache(in: $0, capacity: configuration.cacheCapacity) } : nil
    strictHosts = StrictHosts(in: access.store)
    plainHosts = configuration.plainHTTPHosts.compactMap(HostPattern.init)
    credentials = Credentials(through: access, kerberos: configuration.kerberos)
  }

  deinit {
    Task { @Network [router, pushes] in
      pushes.removeAll()
      router.close()
    }
  }

  /// A task that can be suspended, watched and measured. It starts when it is first awaited.
  public func task(with request: Request) -> SessionTask {
    SessionTask(request, in: self)
  }

  public func data(from url: URL) async throws -> (Data, Response) {
    try await data(for: Request(url: url))
  }

  public func data(for request: Request) async throws -> (Data, Response) {
    try await task(with: request).data()
  }

  /// Returns with the head. The task is then the sequence of the body's chunks.
  public func chunks(for request: Request) async throws -> (SessionTask, Response) {
    let task = task(with: request)
    return (task, try await task.response())
  }

  /// A request that would be a GET becomes a POST.
  public func upload(for request: Request, from body: Request.Body) async throws -> (Data, Response) {
    var request = request
    request.method = request.method == "GET" ? "POST" : request.method
    request.body = body
    return try await data(for: request)
  }

  /// See `SessionTask.download(to:)`.
  @discardableResult public func download(for request: Request, to destination: FileLocation) async throws -> Response {
    try await task(with: request).download(to: destination)
  }

  /// Takes a `wss://` or `ws://` URL, and returns once the server has agreed.
  public func webSocket(for request: Request, protocols: [String] = [], maximumMessageSize: Int = 16 << 20) async throws
    -> WebSocket
  {
    try await WebSocket.open(request, protocols: protocols, maximumMessageSize: maximumMessageSize, in: self)
  }

  /// A connection for any protocol over TCP.
  public func stream(toHost host: String, port: UInt16, isSecure: Bool = false) async throws -> StreamTask {
    try await StreamTask.open(toHost: host, port: port, isSecure: isSecure, in: self)
  }

  /// Empties the HTTP cache.
  public func removeCachedResponses() async throws {
    try await blocking { [cache] in try cache?.removeAll() }
  }
}
