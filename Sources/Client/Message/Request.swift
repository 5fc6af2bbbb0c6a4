public import FoundationEssentials

/// An HTTP request, modelled on `URLRequest`.
public struct Request: Sendable {
  public enum Body: Sendable {
    case data(Data)
    /// A file, which is read as it is sent.
    case file(FileLocation)
    /// A body that the app produces in chunks. `chunks` is called again if a redirect or a challenge needs the body
    /// once more. A stream that is made with `init(unfolding:)` is read only as fast as the server takes it.
    case stream(length: Int?, chunks: @Sendable () throws -> AsyncThrowingStream<Data, any Error>)
  }

  public enum CachePolicy: Sendable {
    case useProtocolCachePolicy, reloadIgnoringLocalCacheData, reloadRevalidatingCacheData
    case returnCacheDataElseLoad, returnCacheDataDontLoad
  }

  public var url: URL
  public var method: String
  /// The request's headers. The library itself writes `Host`, `Content-Length`, `Connection` and the other hop-by-hop
  /// headers.
  public var headers: HeaderFields
  public var body: Body?
  /// The request's cache policy, or nil for the session's.
  public var cachePolicy: CachePolicy?
  /// The request's timeout, or nil for the session's `requestTimeout`.
  public var timeout: Duration?
  public var handlesCookies = true
  var isStorable = true

  public init(url: URL, method: String = "GET", headers: HeaderFields = [:], body: Body? = nil) {
    self.url = url
    self.method = method
    self.headers = headers
    self.body = body
  }
}
