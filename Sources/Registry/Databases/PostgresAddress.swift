import CPostgres
import Glibc
import SallyportWire

/// The URL of a PostgreSQL database, and the password for it.
package struct PostgresAddress: Sendable, Hashable, CustomStringConvertible {
  private static let defaults: KeyValuePairs<String, String> = [
    "connect_timeout": "3", "target_session_attrs": "read-write", "fallback_application_name": "sallyport",
  ]

  /// The URL without its user, password and parameters.
  package let description: String
  private let url: String
  private let password: String?

  /// Checks a URL. Fails if libpq can't read the URL, or would read a part of its password as the host or the database,
  /// which messages show.
  package init?(url: String, password: String? = nil) {
    guard let scheme = ["postgres://", "postgresql://"].first(where: url.hasPrefix), !url.utf8.contains(0),
      let options = PQconninfoParse(url, nil)
    else { return nil }
    PQconninfoFree(options)
    let parts = url.utf8.dropFirst(scheme.count).split(separator: UInt8(ascii: "@"), omittingEmptySubsequences: false)
    guard parts.count == 1 || (parts.count == 2 && !parts[0].contains { "/?".utf8.contains($0) }) else { return nil }
    description = scheme + String(decoding: parts[parts.count - 1].prefix { $0 != UInt8(ascii: "?") }, as: UTF8.self)
    self.url = url
    self.password = password
  }

  /// Whether a server is there and accepts connections, whatever the credentials.
  var acceptsConnections: Bool { withParameters { PQpingParams($0, $1, 1) } == PQPING_OK }

  /// Whether a connection may go to another machine without encryption, by the URL and libpq's environment variables.
  package var allowsRemotePlaintext: Bool {
    let options = Self.values(of: PQconndefaults()).merging(Self.values(of: PQconninfoParse(url, nil))) { $1 }
    guard ["disable", "allow", "prefer"].contains(options["sslmode"] ?? "prefer"), options["gssencmode"] != "require"
    else { return false }
    return (options["hostaddr"] ?? options["host"] ?? "").split(separator: ",").contains { host in
      let isSocket = host.hasPrefix("/") || host.hasPrefix("@")
      return !isSocket && host.lowercased() != "localhost" && IPAddress(String(host))?.scope != .loopback
    }
  }

  /// Returns the options that have a value, and frees libpq's array.
  private static func values(of options: UnsafeMutablePointer<PQconninfoOption>?) -> [String: String] {
    defer { PQconninfoFree(options) }
    var values: [String: String] = [:]
    var next = options
    while let option = next?.pointee, let keyword = option.keyword {
      if let value = option.val, value.pointee != 0 { values[String(cString: keyword)] = String(cString: value) }
      next = next?.successor()
    }
    return values
  }

  /// Calls `body` with libpq's arrays of keywords and values. What the URL says overrides the defaults before it, and
  /// gives way to what follows.
  func withParameters<Result>(_ body: ([UnsafePointer<CChar>?], [UnsafePointer<CChar>?]) -> Result) -> Result {
    let pairs =
      Array(Self.defaults) + [("dbname", url), ("client_encoding", "UTF8")]
      + (password.map { [("password", $0)] } ?? [])
    let keys = pairs.map { strdup($0.key) }
    let values = pairs.map { strdup($0.value) }
    defer { for text in keys + values { free(text) } }
    return body(keys.map { UnsafePointer($0) } + [nil], values.map { UnsafePointer($0) } + [nil])
  }
}
