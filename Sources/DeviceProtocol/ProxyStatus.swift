import SallyportWire

/// Sallyport's member of a `Proxy-Status` header (RFC 9209), which says why a request was not carried.
package struct ProxyStatus: Equatable, Sendable {
  package enum Proxy: String, Sendable {
    case gateway = "sallyport"
    case agent = "sallyport-agent"
  }

  package static var headerName: StaticString { "Proxy-Status" }

  package let proxy: Proxy
  /// The RFC's error type. It is empty if a parsed member has none.
  package let error: String
  /// Sallyport's own, more exact, outcome.
  package let details: String

  package init(from proxy: Proxy = .gateway, error: String, details: String) {
    self.proxy = proxy
    self.error = error
    self.details = details
  }

  /// Parses the first member of `proxy` in the header's lines. Fails if there is none, or if it has no details.
  package init?(parsing lines: [String], from proxy: Proxy = .gateway) {
    let members = lines.flatMap { $0.split(outsideQuotesAt: ",") }.map {
      $0.split(outsideQuotesAt: ";").map(\.parameter)
    }
    guard let member = members.first(where: { $0.first?.name == proxy.rawValue }),
      let details = member.first(where: { $0.name == "details" })?.value
    else { return nil }
    self.init(from: proxy, error: member.first { $0.name == "error" }?.value ?? "", details: details)
  }

  /// The header's value. Outcomes are tokens, so nothing is escaped.
  package var value: String { "\(proxy.rawValue); error=\(error); details=\"\(details)\"" }
}
