import SallyportCrypto
import SallyportWire
import TestSupport

@testable import SallyportConfiguration

extension SimulatedGateway {
  /// The entry of `clients.tokens` for a member of `staff`, whose token is their name and `-token`.
  static func tokenEntry(_ user: String, expires: String? = nil) -> String {
    let digest = Digest(of: "\(user)-token".utf8Span.span).hex
    return "{user: \(user), groups: [staff], sha256: \(digest)\(expires.map { ", expires: '\($0)'" } ?? "")}"
  }

  /// Loads a configuration with the real loader. Each top-level key that `settings` lacks gets the value below.
  static func configuration(_ settings: String) throws -> Configuration {
    let defaults = [
      "listen: \(listenAddress)",
      "tls: {certificate: gateway.pem, key: gateway.key}",
      "clients: {ca: users-ca.pem, tokens: [\(tokenEntry("bob")), \(tokenEntry("carol"))]}",
      "registry: {database: unused.db, ca: {certificate: devices-ca.pem, key: devices-ca.key}}",
      "upstream: {ca: intranet-ca.pem}",
      "dns: {servers: [10.0.0.53], hosts: {app.corp.test: 10.1.0.1}}",
      "servers: [{host: '*.corp.test', ports: [22, 80, 443], allow: 'group:staff'}]",
    ]
    let writtenKeys = Set(settings.split(separator: "\n").map { $0.prefix { $0 != ":" } })
    let missing = defaults.filter { !writtenKeys.contains($0.prefix { $0 != ":" }) }

    let scratch = try Scratch()
    for (name, content) in TestPKI.shared.files { try scratch.write(name, content) }
    try scratch.write("hosts", "")
    try scratch.write("sallyport.yaml", ([settings] + missing).joined(separator: "\n"))
    return try withExtendedLifetime(scratch) {
      try Configuration.load(path: scratch.path("sallyport.yaml"), hostsPath: scratch.path("hosts"))
    }
  }
}
