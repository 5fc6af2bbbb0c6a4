import FoundationEssentials
import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportWire

/// The URL at which an application server is asked whether it still knows a token.
struct PingAddress: Sendable {
  let text: String
  let request: RequestHead
  let target: Endpoint

  init(_ text: String) throws(LocalRequestError) {
    let header = SallyportHeader.pingURL.name
    guard let parts = URLComponents(string: try text.printable("\(header)", upTo: 2048)), parts.user == nil,
      let scheme = parts.scheme.flatMap({ Scheme(rawValue: $0.lowercased()) }),
      case let authority = (parts.encodedHost ?? "") + (parts.port.map { ":\($0)" } ?? ""),
      let target = Endpoint(authority, defaultPort: scheme.defaultPort)
    else { throw LocalRequestError(400, "The \(header) must be an http:// or https:// URL without a user.") }
    let path =
      (parts.percentEncodedPath.isEmpty ? "/" : parts.percentEncodedPath)
      + (parts.percentEncodedQuery.map { "?" + $0 } ?? "")
    var request = RequestHead()
    request.scheme = scheme
    request.authorityRange = request.fields.store(authority.utf8Span.span)
    request.pathRange = request.fields.store(path.utf8Span.span)
    self.text = text
    self.request = request
    self.target = target
  }

  /// Throws if the rules don't let the channel's owner reach this address, so that a server learns of a mistake at
  /// once. Each ping is authorized again in full.
  func checkRules(for owner: String, under snapshot: ConfigurationSnapshot, registryCache: RegistryCache)
    throws(LocalRequestError)
  {
    if let (device, _) = registryCache.device(owner) {
      let matched = snapshot.policy.accessList.match(RequestTarget(target, scheme: request.scheme))
      if snapshot.policy.decide(matched, for: snapshot.authenticator.identity(of: device)).denial == nil { return }
    }
    throw LocalRequestError(403, "The rules don't let the channel's owner reach that ping address.")
  }
}
