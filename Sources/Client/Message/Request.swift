public import FoundationEssentials

/// What to ask a server for, as `URLRequest` has it.
public struct Request: Sendable {
  public enum Body: Sendable {
    case data(Data)
    /// Read as it is sent.
    case file(FileLocation)
    /// `chunks` is called again if a redirect or a challenge needs the body once more. A stream that is made with
    /// `init(unfolding:)` is read only as fast as the server takes it.
    case stream(length: Int?, chunks: @Sendable () throws -> AsyncThrowingStream<Data, any Error>)
  }

  public enum CachePolicy: Sendable {
    case useProtocolCachePolicy, reloadIgnoringLocalCacheData, reloadRevalidatingCacheData
    case returnCacheDataElseLoad, returnCacheDataDontLoad
  }

  public var url: URL
  public var method: String
  /// `Host`, `Content-Length`, `Connection` and the other fields of one connection are the library's to write.
  public var headers: HeaderFields
  public var body: Body?
  /// Nil for the session's.
  public var cachePolicy: CachePolicy?
  /// Nil for the session's `requestTimeout`.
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
