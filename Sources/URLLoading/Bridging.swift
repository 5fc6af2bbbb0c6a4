import Foundation
import FoundationNetworking
import SallyportClient

extension Request {
  private static let defaultTimeout: TimeInterval = 60
  private static let policies: [URLRequest.CachePolicy: CachePolicy] = [
    .reloadIgnoringLocalCacheData: .reloadIgnoringLocalCacheData,
    .reloadIgnoringLocalAndRemoteCacheData: .reloadIgnoringLocalCacheData,
    .reloadRevalidatingCacheData: .reloadRevalidatingCacheData,
    .returnCacheDataElseLoad: .returnCacheDataElseLoad, .returnCacheDataDontLoad: .returnCacheDataDontLoad,
  ]

  /// Converts a `URLRequest`. What neither the request nor its `URLSession` sets is left to the `Session`.
  init(_ request: URLRequest, of task: URLSessionTask, _ internals: TaskInternals) throws {
    guard let url = request.url else { throw URLError(.badURL, "the request has no URL") }
    let configuration = internals.session.configuration
    self.init(url: url, method: request.httpMethod ?? "GET")
    for case (let name as String, let value as String) in configuration.httpAdditionalHeaders ?? [:] {
      headers[name] = value
    }
    for (name, value) in request.allHTTPHeaderFields ?? [:] { headers[name] = value }
    if headers["Priority"] == nil { priority = RequestPriority(taskPriority: internals.priority) }
    cachePolicy = Self.policies[request.cachePolicy] ?? Self.policies[configuration.requestCachePolicy]
    timeout = [request.timeoutInterval, configuration.timeoutIntervalForRequest]
      .first { $0 > 0 && $0 != Self.defaultTimeout }.map { .seconds(min($0, 1e9)) }
    handlesCookies = request.httpShouldHandleCookies && configuration.httpShouldSetCookies

    if let data = internals.body as? DispatchData {
      body = .data(Data(data))
    } else if let file = internals.body as? URL {
      body = .file(.path(file.path))
    } else if internals.body is InputStream || internals.asksForBody {
      let source = StreamSource(
        internals.body as? InputStream ?? request.httpBodyStream, of: task, in: internals.session)
      body = .stream(length: headers["Content-Length"].flatMap { Int($0) }, chunks: source.chunks)
    }
  }
}

extension RequestPriority {
  /// Converts a task's `priority`, so that Foundation's high and low ones become `high` and `low`. It is nil for the
  /// default one, which asks for nothing.
  fileprivate init?(taskPriority: Float) {
    guard taskPriority != URLSessionTask.defaultPriority, (0...1).contains(taskPriority) else { return nil }
    self.init(urgency: Int((7 - 8 * taskPriority).rounded()), isIncremental: true)
  }
}

extension Response {
  /// The response as Foundation's type, without its challenges. The session has dealt with those, and Foundation would
  /// answer one around the gateway or never.
  var bridged: URLResponse {
    let fields = headers.map { field in
      let name = field.name.lowercased()
      return (status == 401 && name == "www-authenticate" ? "original-" + name : name, field.value)
    }
    return HTTPURLResponse(
      url: url, statusCode: status, httpVersion: nil, headerFields: Dictionary(fields) { "\($0), \($1)" })
      ?? URLResponse(url: url, mimeType: nil, expectedContentLength: -1, textEncodingName: nil)
  }
}

extension URLError {
  init(_ code: Code, _ description: String) {
    self.init(code, userInfo: [NSLocalizedDescriptionKey: description])
  }

  init(_ error: ClientError, at url: URL?) {
    let code: Code =
      switch error.code {
      case .cancelled: .cancelled
      case .timedOut, .connectionTimeout: .timedOut
      case .badRequest: .badURL
      case .gatewayUnreachable: .notConnectedToInternet
      case .dnsError: .cannotFindHost
      case .dnsTimeout: .dnsLookupFailed
      case .connectionTerminated: .networkConnectionLost
      case .gatewayUntrusted, .tlsCertificateError: .serverCertificateUntrusted
      case .tlsProtocolBlocked, .tlsCipherBlocked, .tlsProtocolError: .secureConnectionFailed
      case .plaintextRefused: .appTransportSecurityRequiresSecureConnection
      case .unauthenticated, .passwordRequired: .userAuthenticationRequired
      case .httpProtocolError: .badServerResponse
      case .tooManyRedirects: .httpTooManyRedirects
      case .notCached: .resourceUnavailable
      case .tooLarge: .dataLengthExceedsMaximum
      case .localError: .unknown
      default: .cannotConnectToHost
      }
    var details: [String: Any] = [NSLocalizedDescriptionKey: error.description, NSUnderlyingErrorKey: error]
    details[NSURLErrorFailingURLErrorKey] = url
    self.init(code, userInfo: details)
  }
}
