/// The reason why bytes are not a valid HTTP message. The raw value completes "The request ..." or "The response ...".
package enum MessageError: String, Error, Sendable {
  case headTooLarge = "has a head or trailers over the size limit"
  case tooManyFields = "has too many fields"
  case startLine = "does not start with a valid HTTP/1.x line"
  case target = "has a target that is not host:port or an http:// or https:// URL"
  case fieldName = "has a malformed field name"
  case fieldValue = "has CR, LF or NUL inside a field"
  case repeatedHost = "has more than one Host field"
  case contentLength = "has an invalid Content-Length, or two that differ"
  case transferEncoding = "has a Transfer-Encoding other than chunked"
  case ambiguousFraming = "has a body whose end could be read in two ways"
  case chunk = "has a malformed chunk"
  case unrequestedUpgrade = "switches protocols without having been asked to"
  case http2 = "breaks the rules of HTTP/2"
  case flood = "came with a flood of HTTP/2 frames, or a compression bomb"
}
