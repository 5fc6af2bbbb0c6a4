public import FoundationEssentials
import SallyportWire

/// The head of a response.
public struct Response: Sendable {
  /// The URL that answered, after redirects.
  public var url: URL
  /// The HTTP status code.
  public var status: Int
  /// The response's headers, without the hop-by-hop ones.
  public var headers: HeaderFields

  /// Makes a response, as a `Responder` or a test needs to.
  public init(url: URL, status: Int = 200, headers: HeaderFields = [:]) {
    self.url = url
    self.status = status
    self.headers = headers
  }

  init(_ head: ResponseHead, from url: URL) {
    self.init(url: url, status: head.status, headers: HeaderFields(head.fields))
    if let length = head.contentLength { headers.add("Content-Length", "\(length)") }
  }

  /// The length of the body as the app gets it, which is nil for a body that is decompressed.
  public var expectedLength: Int? {
    isCompressed ? nil : headers["Content-Length"].flatMap { $0.utf8Span.span.decimalValue }
  }

  /// Whether the body is to be decompressed. A range of a compressed body can't be decompressed alone.
  var isCompressed: Bool {
    status != 206 && ["gzip", "x-gzip"].contains(headers["Content-Encoding"]?.lowercased())
  }
}
