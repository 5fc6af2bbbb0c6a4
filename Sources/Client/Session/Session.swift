public import FoundationEssentials
import SallyportPolicy

/// Makes requests through a gateway, as `URLSession` does without one.
///
/// Whatever fails throws a `ClientError`, unless it is a handler of the app's own that threw. The calls that interpret
/// a body, `decoded` and `events`, may also throw a `ResponseError`. Cancelling the Swift task that awaits a call
/// cancels the request.
public final class Session: Sendable {
  /// The settings with which the session was made.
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
  /// The activity log of the session's device, if it has a device.
  let logger: ActivityLogger?

  /// Makes a session that goes through a device. Sessions of one device share its connection to the gateway.
  public convenience init(device: Device, configuration: SessionConfiguration = SessionConfiguration()) {
    self.init(
      through: device.access, configuration: configuration, sharedCookies: device.cookies, logger: device.access.logger)
  }

  /// Makes a session with a token or a certificate instead of a device. It has its own connection to the gateway, and
  /// no cache, and keeps its cookies in memory.
  public convenience init(
    gateway: Gateway, credential: GatewayCredential, configuration: SessionConfiguration = SessionConfiguration()
  ) {
    self.init(
      through: CredentialAccess(to: gateway, as: credential), configuration: configuration,
      sharedCookies: nil, logger: nil)
  }

  private init(
    through access: any GatewayAccess, configuration: SessionConfiguration, sharedCookies: CookieStorage?,
    logger: ActivityLogger?
  ) {
    self.logger = logger
    self.configuration = configuration
    cookies =
      switch configuration.cookies {
      case .shared: sharedCookies ?? CookieStorage(in: nil, clock: access.clock)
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

  /// Fetches a URL with GET, and returns the whole body with the response.
  /// - Throws: A `ClientError` as from `data(for:)`.
  public func data(from url: URL) async throws -> (Data, Response) {
    try await data(for: Request(url: url))
  }

  /// Sends a request, and returns the whole body with the response. Every status is a response, 404 and 500 too.
  /// - Throws: A `ClientError`, such as `badRequest`, `plaintextRefused`, `gatewayUnreachable`, `notAllowed`,
  ///   `timedOut` or `cancelled`, and `tooLarge` beyond `maximumDataSize`.
  public func data(for request: Request) async throws -> (Data, Response) {
    try await task(with: request).data()
  }

  /// Fetches a URL with GET, and returns once the response's head has arrived. See `chunks(for:)`.
  /// - Throws: A `ClientError` as from `SessionTask.response()`.
  public func chunks(from url: URL) async throws -> (SessionTask, Response) {
    try await chunks(for: Request(url: url))
  }

  /// Returns once the response's head has arrived. The task is then the sequence of the body's chunks, and also has its
  /// `lines`.
  /// - Throws: A `ClientError` as from `SessionTask.response()`.
  public func chunks(for request: Request) async throws -> (SessionTask, Response) {
    let task = task(with: request)
    return (task, try await task.response())
  }

  /// Sends a request with this body. A request that would be a GET becomes a POST.
  /// - Throws: A `ClientError`: `localError` if the body can't be read or doesn't have its stated length, or as from
  ///   `data(for:)`.
  public func upload(for request: Request, from body: Request.Body) async throws -> (Data, Response) {
    var request = request
    request.method = request.method == "GET" ? "POST" : request.method
    request.body = body
    return try await data(for: request)
  }

  /// Saves the response's body in a file. See `SessionTask.download(to:)`.
  /// - Throws: A `ClientError`: `localError` if the file can't be written, or as from `SessionTask.response()`.
  @discardableResult public func download(for request: Request, to destination: FileLocation) async throws -> Response {
    try await task(with: request).download(to: destination)
  }

  /// Opens a WebSocket at a `wss://` or `ws://` URL, and returns once the server has agreed.
  /// - Throws: A `ClientError`: `httpProtocolError` if the server doesn't agree, or as from `SessionTask.response()`.
  public func webSocket(for request: Request, protocols: [String] = [], maximumMessageSize: Int = 16 << 20) async throws
    -> WebSocket
  {
    try await WebSocket.open(request, protocols: protocols, maximumMessageSize: maximumMessageSize, in: self)
  }

  /// Opens a connection for any protocol over TCP, with TLS if `isSecure`.
  /// - Throws: A `ClientError`, such as `badRequest` for an invalid host or port, `notAllowed`, `connectionRefused`,
  ///   `tlsCertificateError` or `timedOut`.
  public func stream(toHost host: String, port: UInt16, isSecure: Bool = false) async throws -> StreamTask {
    try await StreamTask.open(toHost: host, port: port, isSecure: isSecure, in: self)
  }

  /// Empties the HTTP cache, which all the device's sessions share.
  /// - Throws: A `SecureStoreError` if the device's store is locked or can't be written.
  public func removeCachedResponses() async throws {
    try await cache?.removeAll()
  }
}
