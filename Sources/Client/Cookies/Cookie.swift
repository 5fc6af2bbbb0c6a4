public import FoundationEssentials
import SallyportWire

/// A cookie, as RFC 6265 §5.3 stores it.
public struct Cookie: Codable, Equatable, Sendable {
  private static let largest = 4096
  private static let maximumLifetime: TimeInterval = 400 * 86400

  /// The cookie's name. One that a server sent as bytes that are not UTF-8 is shown as Latin-1, like `value`.
  public var name: String {
    didSet { if name != oldValue { isNameLatin1 = nil } }
  }
  /// The cookie's value. One that a server sent as bytes that are not UTF-8 is shown as Latin-1, and goes back as those
  /// bytes. Once it is changed, it is sent as UTF-8.
  public var value: String {
    didSet { if value != oldValue { isValueLatin1 = nil } }
  }
  /// The host that the cookie is sent to, and unless `isHostOnly`, all the hosts beneath it.
  public var domain: String
  /// The path that the cookie is sent to, with all the paths beneath it.
  public var path: String
  /// When the cookie expires. It is nil for one that lasts only as long as its storage.
  public var expires: Date?
  /// Whether hosts beneath `domain` are left out.
  public var isHostOnly = true
  /// Whether the cookie is sent only over TLS.
  public var isSecure = false
  /// Whether the server has asked that scripts don't see the cookie. It has no effect on requests.
  public var isHTTPOnly = false
  var created = Date()
  // These are true or nil, so that a cookie in UTF-8 is encoded without them.
  private var isNameLatin1: Bool?
  private var isValueLatin1: Bool?

  /// Makes a cookie for one host, which is sent with and without TLS. `CookieStorage.setCookie` checks its parts.
  public init(name: String, value: String, domain: String, path: String = "/", expires: Date? = nil) {
    self.name = name
    self.value = value
    self.domain = domain
    self.path = path
    self.expires = expires
  }

  /// Reads one `Set-Cookie` line. Fails for a cookie that must be ignored.
  init?(_ line: FieldValue, from target: HTTPURL, at now: Date) {
    let (pair, attributeList) = line.text.halves(at: ";")
    guard case (let nameText, let valueText?) = pair.halves(at: "=") else { return nil }
    let exactName = line.part(nameText)
    let exactValue = line.part(valueText)
    let attributes = Attributes(attributeList ?? "")
    let expires = attributes.maxAge.map { now + Double($0) } ?? attributes.expires
    let host = target.host.description
    self.init(
      name: exactName.text, value: exactValue.text, domain: host, path: attributes.path ?? Self.defaultPath(of: target),
      expires: expires.map { min($0, now + Self.maximumLifetime) })
    isNameLatin1 = exactName.isLatin1 ? true : nil
    isValueLatin1 = exactValue.isLatin1 ? true : nil
    created = now
    isSecure = attributes.isSecure
    isHTTPOnly = attributes.isHTTPOnly

    if let named = attributes.domain {
      // A public suffix, or an address, can name only itself.
      let isShareable = RegistrableDomain.isShareable(named, by: target.host)
      guard isShareable || named == host else { return nil }
      domain = named
      isHostOnly = !isShareable
    }

    // RFC 6265bis §5.7: a page without TLS sets no secure cookie, and a name's prefix is a promise.
    // The name is compared as bytes, since in a string a combining mark after the hyphen would hide the prefix.
    let nameBytes = exactName.text.utf8Span.span
    guard isSendable, !isSecure || target.origin.scheme == .https,
      isSecure || !nameBytes.starts(ignoringCaseWith: "__secure-"),
      (isSecure && attributes.domain == nil && path == "/") || !nameBytes.starts(ignoringCaseWith: "__host-")
    else { return nil }
  }

  var exactName: FieldValue { FieldValue(name, isLatin1: isNameLatin1 == true) }
  var exactValue: FieldValue { FieldValue(value, isLatin1: isValueLatin1 == true) }
  /// The cookie as a member of a `Cookie` header.
  var pair: FieldValue { FieldValue(joining: [exactName, exactValue], separator: "=") }

  var isSendable: Bool {
    func isClean(_ text: String) -> Bool {
      text.utf8Span.span.allSatisfy { ($0 >= .space || $0.isBlank) && $0 != 0x7F && $0 != UInt8(ascii: ";") }
    }
    return !name.isEmpty && !name.utf8.contains(UInt8(ascii: "=")) && isClean(name) && isClean(value)
      && exactName.byteCount + exactValue.byteCount <= Self.largest
  }

  func hasExpired(at now: Date) -> Bool {
    expires.map { $0 <= now } ?? false
  }

  func replaces(_ other: Cookie) -> Bool {
    exactName == other.exactName && domain == other.domain && path == other.path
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

extension Cookie {
  /// The attributes of a `Set-Cookie` line (RFC 6265 §5.2). Of those with one name, the last that can be read counts.
  private struct Attributes {
    var path: String?
    var domain: String?
    var maxAge: Int?
    var expires: Date?
    var isSecure = false
    var isHTTPOnly = false

    init(_ list: String) {
      let bytes = list.utf8Span.span
      var start = 0
      while start < bytes.count {
        let end = bytes.firstIndex(of: UInt8(ascii: ";"), from: start) ?? bytes.count
        let (name, value) = String(bytes.extracting(start..<end)).halves(at: "=")
        read(name.utf8Span.span, value ?? "")
        start = end + 1
      }
    }

    private mutating func read(_ name: Bytes, _ value: String) {
      if name.equals(ignoringCase: "path") {
        path = value.utf8.first == UInt8(ascii: "/") && value.utf8.count <= 1024 ? value : nil
      } else if name.equals(ignoringCase: "domain"), !value.isEmpty {
        domain = String(value.trimmingPrefix(".")).lowercased()
      } else if name.equals(ignoringCase: "max-age") {
        let age = value.hasPrefix("-") ? String(value.dropFirst()).deltaSeconds.map { _ in 0 } : value.deltaSeconds
        maxAge = age ?? maxAge
      } else if name.equals(ignoringCase: "expires"), let time = unixTime(inCookieDate: value) {
        expires = Date(timeIntervalSince1970: Double(time))
      } else if name.equals(ignoringCase: "secure") {
        isSecure = true
      } else if name.equals(ignoringCase: "httponly") {
        isHTTPOnly = true
      }
    }
  }
}
