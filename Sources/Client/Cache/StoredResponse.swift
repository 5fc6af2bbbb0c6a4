import SallyportDeviceProtocol
import SallyportWire

/// A cached response's head, with RFC 9111's rules for a private cache. Times are in seconds since 1970.
struct StoredResponse: Codable, Sendable {
  /// The statuses that may be cached without explicit permission: those of RFC 9110 §15.1, except 206.
  private static let heuristicStatuses: Set<Int> = [200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501]
  private static let longestHeuristic = 86400
  /// The headers that are not stored. A cookie that was set once must not be set again by each hit.
  private static let unstored = [
    "Set-Cookie", "\(SallyportHeader.id.name)", "\(SallyportHeader.timing.name)", "WWW-Authenticate",
  ]

  let status: Int
  private var fields: [HeaderFields.Field]
  /// The request's values of the headers that `Vary` names.
  private let varied: [String: String?]
  /// The request's `Authorization`. Whatever `Vary` says, one user's response is not served to another.
  private let authorization: String?
  private var requested: Int
  private var received: Int

  var headers: HeaderFields { HeaderFields(fields) }

  /// Makes the entry for a response. Fails if it may not be stored, or would be of no use (§3).
  init?(_ response: Response, to request: Request, sentAs sent: HeaderFields, requested: Int, received: Int) {
    let control = CacheControl(response.headers)
    let vary = response.headers.members(of: "Vary")
    let isExplicit =
      control.has("max-age") || control.has("public") || control.has("private") || response.headers["Expires"] != nil
    guard request.method == "GET", response.status >= 200, ![206, 304, 401, 407, 416].contains(response.status),
      isExplicit || Self.heuristicStatuses.contains(response.status), !control.has("no-store"),
      !CacheControl(request.headers).has("no-store"), !vary.contains("*")
    else { return nil }
    status = response.status
    self.requested = requested
    self.received = received
    fields = response.headers.filter { !Self.unstored.contains(where: $0.isNamed) }
    authorization = request.headers["Authorization"]
    // The credentials that answered a challenge are not there yet when the next request is looked up.
    varied = vary.map { $0.lowercased() }.filter { $0 != "authorization" }.reduce(into: [:]) {
      $0[$1] = .some(sent[$1])
    }
    guard lifetime > 0 || !conditions.isEmpty || isExplicit else { return nil }
  }

  var variesWithCookies: Bool { varied.keys.contains("cookie") }

  /// Whether a request's headers select this response (§4.1).
  func matches(_ request: HeaderFields) -> Bool {
    authorization == request["Authorization"] && varied.allSatisfy { request[$0] == $1 }
  }

  /// Returns the response's current age (§4.2.3).
  func age(at now: Int) -> Int {
    let stated = headers.members(of: "Age").first?.deltaSeconds ?? 0
    return max(received - date, stated + received - requested, 0) + max(0, now - received)
  }

  /// Whether it may answer without asking the server (§4.2, §5.2).
  func satisfies(_ request: HeaderFields, at now: Int) -> Bool {
    let own = CacheControl(headers)
    let asked = CacheControl(request)
    let age = age(at: now)
    let isForbidden =
      asked.has("no-cache") || (request["Cache-Control"] == nil && request.members(of: "Pragma").contains("no-cache"))
    guard !own.has("no-cache"), !isForbidden, now >= received else { return false }
    if let oldest = asked.seconds("max-age"), oldest == 0 || age > oldest { return false }
    let tolerance = own.has("must-revalidate") ? 0 : asked.seconds("max-stale", bare: 1 << 31) ?? 0
    return age + (asked.seconds("min-fresh") ?? 0) < lifetime + tolerance
  }

  /// The conditional headers that ask the server whether the response is still current (§4.3.1).
  var conditions: HeaderFields {
    var conditions = HeaderFields()
    conditions["If-None-Match"] = headers["ETag"]
    conditions["If-Modified-Since"] = headers["Last-Modified"]
    return conditions
  }

  /// Returns the entry updated with the headers of a 304 (§3.2), or nil if that names another version.
  func refreshed(by notModified: HeaderFields, requested: Int, received: Int) -> StoredResponse? {
    if let storedTag = headers["ETag"], let newTag = notModified["ETag"],
      storedTag.trimmingPrefix("W/") != newTag.trimmingPrefix("W/")
    {
      return nil
    }
    let bodyHeaders = ["Content-Length", "Content-Encoding", "Content-Range"]
    var merged = HeaderFields(notModified.filter { !(Self.unstored + bodyHeaders).contains(where: $0.isNamed) })
    merged.complete(with: HeaderFields(fields.filter { !$0.isNamed("Age") && !$0.isNamed("Date") }))
    var fresh = self
    fresh.fields = Array(merged)
    fresh.requested = requested
    fresh.received = received
    return fresh
  }

  private var date: Int { headers.values(for: "Date").first.flatMap(unixTime(inHTTPDate:)) ?? received }

  /// The freshness lifetime (§4.2.1, §4.2.2). An `Expires` that is not a date counts as being in the past.
  private var lifetime: Int {
    if let seconds = CacheControl(headers).seconds("max-age") { return seconds }
    if let expires = headers.values(for: "Expires").first {
      return unixTime(inHTTPDate: expires).map { $0 - date } ?? 0
    }
    guard Self.heuristicStatuses.contains(status),
      let modified = headers["Last-Modified"].flatMap(unixTime(inHTTPDate:))
    else {
      return 0
    }
    return min((date - modified) / 10, Self.longestHeuristic)
  }
}

/// The directives of a `Cache-Control` header (RFC 9111 §5.2).
struct CacheControl {
  private let directives: [(name: String, value: String?)]

  init(_ fields: HeaderFields) {
    directives = fields.members(of: "Cache-Control").map(\.parameter)
  }

  func has(_ name: String) -> Bool {
    directives.contains { $0.name == name }
  }

  /// Returns the value of the first directive of that name. One that can't be read counts as 0, and one without a value
  /// as `bare`.
  func seconds(_ name: String, bare: Int = 0) -> Int? {
    directives.first { $0.name == name }.map { $0.value.map { $0.deltaSeconds ?? 0 } ?? bare }
  }
}
