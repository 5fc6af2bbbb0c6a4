public import FoundationEssentials

/// An HTTP request, modelled on `URLRequest`.
public struct Request: Sendable {
  /// The content that a request sends.
  public enum Body: Sendable {
    /// Bytes in memory.
    case data(Data)
    /// A file, which is read as it is sent.
    case file(FileLocation)
    /// A body that the app produces in chunks. `chunks` is called again if a redirect or a challenge needs the body
    /// once more. A stream that is made with `init(unfolding:)` is read only as fast as the server takes it.
    case stream(length: Int?, chunks: @Sendable () throws -> AsyncThrowingStream<Data, any Error>)
  }

  /// How a request uses the HTTP cache.
  public enum CachePolicy: Sendable {
    /// Follows HTTP's rules: a fresh response is used, and a stale one is revalidated.
    case useProtocolCachePolicy
    /// Asks the server, whatever the cache has. The response may still be stored.
    case reloadIgnoringLocalCacheData
    /// Uses a stored response only after the server has confirmed that it is current, unless it is fresh and `immutable`.
    case reloadRevalidatingCacheData
    /// Uses a stored response of any age, and asks the server only if there is none.
    case returnCacheDataElseLoad
    /// Uses a stored response of any age, and fails with `notCached` if there is none.
    case returnCacheDataDontLoad
  }

  private static let libraryHeaders: HeaderFields = [
    "Accept": "*/*", "User-Agent": "Sallyport/\(Device.libraryVersion)",
  ]

  /// The URL to request. A user and password in it answer a Basic challenge.
  public var url: URL
  /// The HTTP method, such as `GET`. It is sent as it is written, and can't be `CONNECT`.
  public var method: String
  /// The request's headers. All but `Authorization` and `Cookie` follow a redirect to another origin, so a secret
  /// belongs in `originHeaders`. The library itself writes `Host`, `Content-Length`, `Connection` and the other
  /// hop-by-hop headers.
  public var headers: HeaderFields
  /// Headers that are sent only to the scheme, host and port of `url`, such as an API key. They replace any other
  /// header of the same name. If HSTS upgrades `url`, they belong to the upgraded origin. A redirect handler neither
  /// sees nor changes them.
  public var originHeaders: HeaderFields = [:]
  /// The content to send, if there is any.
  public var body: Body?
  /// A function that gives the trailers, which is called each time that the body has been sent. The body then goes
  /// without a `Content-Length`. A request without a body has no trailers.
  public var trailers: (@Sendable () async throws -> HeaderFields)?
  /// Whether the request has `TE: trailers`, without which some servers send no trailers.
  public var acceptsTrailers = false
  /// The request's cache policy, or nil for the session's.
  public var cachePolicy: CachePolicy?
  /// The request's timeout, or nil for the session's `requestTimeout`.
  public var timeout: Duration?
  /// Whether the session's cookies are sent with the request, and those of its responses are stored.
  public var handlesCookies = true
  /// A handler for all the redirects of this request's task, in place of the session's `redirectHandler`.
  public var redirectHandler: (@Sendable (Response, Request) async throws -> Request?)?
  /// A handler for all the challenges of this request's task, in place of the session's `challengeHandler`. The session
  /// still tries the credentials that it remembers first, and remembers those that this handler gives.
  public var challengeHandler: (@Sendable (Challenge) async throws -> Challenge.Answer)?
  var isStorable = true
  /// The headers that are sent if neither the request nor the session has one of that name.
  var defaultHeaders = Self.libraryHeaders

  /// Makes a request, with the session's cache policy, timeout and handlers.
  public init(url: URL, method: String = "GET", headers: HeaderFields = [:], body: Body? = nil) {
    self.url = url
    self.method = method
    self.headers = headers
    self.body = body
  }
}
