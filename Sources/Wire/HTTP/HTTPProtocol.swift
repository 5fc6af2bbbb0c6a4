/// A way of carrying HTTP, by the name that ALPN gives it.
package enum HTTPProtocol: String, CaseIterable, Sendable {
  case http1 = "http/1.1"
  case h2
  case h2c
}
