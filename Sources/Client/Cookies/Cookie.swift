public import FoundationEssentials
import SallyportWire

/// A cookie, as RFC 6265 §5.3 stores it.
public struct Cookie: Codable, Equatable, Sendable {
  private static let largest = 4096
  private static let maximumLifetime: TimeInterval = 400 * 86400

  public var name: String
  public var value: String
  public var domain: String
  public var path: String
  /// When the cookie expires. It is nil for one that lasts only as long as its storage.
  public var expires: Date?
  /// Whether hosts beneath `domain` are left out.
  public var isHostOnly = true
  public var isSecure = false
  public var isHTTPOnly = false
  var created = Date()

  public init(name: String, value: String, domain: String, path: String = "/", expires: Date? = nil) {
    self.name = name
    self.value = value
    self.domain = domain
    self.path = path
    self.expires = expires
  }

  /// Reads one `Set-Cookie` line. Fails for a cookie that must be ignored.
  init?(_ line: String, from target: HTTPURL, at now: Date) {
    let parts = line.utf8.split(separator: UInt8(ascii: ";"), omittingEmptySubsequences: false)
      .map { String(decoding: $0, as: UTF8.self).halves(at: "=") }
    guard case (let name, let value?) = parts[0], !name.isEmpty else { return nil }
    func last<Value>(_ attribute: String, _ parse: (String) -> Value?) -> Value? {
      parts.dropFirst().filter { $0.0.lowercased() == attribute }.compactMap { parse($0.1 ?? "") }.last
    }

    let host = target.host.description
    self.init(name: name, value: value, domain: host, path: Self.defaultPath(of: target), expires: nil)
    created = now
    path = last("path") { $0.utf8.first == UInt8(ascii: "/") && $0.utf8.count <= 1024 ? $0 : path } ?? path
    isSecure = last("secure") { $0 } != nil
    isHTTPOnly = last("httponly") { $0 } != nil
    let age = last("max-age") {
      $0.hasPrefix("-") ? String($0.dropFirst()).deltaSeconds.map { _ in 0 } : $0.deltaSeconds
    }
    let date = last("expires", unixTime(inHTTPDate:)).map { Date(timeIntervalSince1970: Double($0)) }
    expires = (age.map { now + Double($0) } ?? date).map { min($0, now + Self.maximumLifetime) }

    let named = last("domain") { $0.isEmpty ? nil : String($0.trimmingPrefix(".")).lowercased() }
    if let named {
      // A public suffix, or an address, can name only itself.
      let isShareable = RegistrableDomain.isShareable(named, by: target.host)
      guard isShareable || named == host else { return nil }
      domain = named
      isHostOnly = !isShareable
    }

    // RFC 6265bis §5.7: a page without TLS sets no secure cookie, and a name's prefix is a promise.
    // The name is compared as bytes, since in a string a combining mark after the hyphen would hide the prefix.
    let lowercaseName = name.lowercased().utf8
    guard isSendable, !isSecure || target.origin.scheme == .https,
      isSecure || !lowercaseName.starts(with: "__secure-".utf8),
      (isSecure && named == nil && path == "/") || !lowercaseName.starts(with: "__host-".utf8)
    else { return nil }
  }

  var pair: String { "\(name)=\(value)" }

  var isSendable: Bool {
    !name.isEmpty && !name.utf8.contains(UInt8(ascii: "=")) && pair.utf8.count <= Self.largest + 1
      && pair.utf8.allSatisfy { ($0 >= .space || $0.isBlank) && $0 != 0x7F && $0 != UInt8(ascii: ";") }
  }

  func hasExpired(at now: Date) -> Bool {
    expires.map { $0 <= now } ?? false
  }

  func replaces(_ other: Cookie) -> Bool {
    name == other.name && domain == other.domain && path == other.path
  }

  /// Whether the cookie is sent with a request to `target` (RFC 6265 §5.4).
  func isSent(to target: HTTPURL) -> Bool {
    let host = target.host.description
    let asked = target.pathWithoutQuery.utf8
    let slash = UInt8(ascii: "/")
    return (host == domain || (!isHostOnly && host.hasSuffix("." + domain)))
      && (!isSecure || target.origin.scheme == .https)
      && asked.starts(with: path.utf8)
      && (path.utf8.last == slash || asked.dropFirst(path.utf8.count).first ?? slash == slash)
  }

  private static func defaultPath(of target: HTTPURL) -> String {
    let path = target.pathWithoutQuery
    guard let end = path.lastIndex(of: "/"), end > path.startIndex else { return "/" }
    return String(path[..<end])
  }
}
