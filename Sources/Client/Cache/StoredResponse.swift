import SallyportDeviceProtocol
import SallyportWire

/// A cached response's head, with RFC 9111's rules for what a private cache stores, and for whom. Times are in seconds
/// since 1970.
struct StoredResponse: Sendable {
  /// The head as it is in the database. It is stored as JSON, so its members keep their names, and new ones are optional.
  struct Record: Decodable, Equatable {
    let status: Int
    var fields: [HeaderFields.Field]
    /// The request's values of the headers that `Vary` names, by their names in lower case.
    let varied: [String: String?]
    /// The request's `Authorization`. Whatever `Vary` says, one user's response is not served to another.
    let authorization: String?
    /// The names of those headers of the request that are here as the Latin-1 reading of their bytes.
    let latin1Names: [String]?
    var requested: Int
    var received: Int
    /// Whether the body ended without proof that it is whole.
    var mayBeCutShort: Bool?
  }

  /// The statuses that answer a request's own range, conditions or credentials, and say nothing of the resource.
  static let requestSpecificStatuses: Set<Int> = [206, 304, 401, 407, 412, 416]
  /// The headers that are not stored. A cookie that was set once must not be set again by each hit.
  private static let unstored = [
    "Set-Cookie", "\(SallyportHeader.id.name)", "\(SallyportHeader.timing.name)", "WWW-Authenticate",
    "Proxy-Authenticate", "Proxy-Authentication-Info",
  ]
  /// The headers that a 304 does not update, since they describe the stored bytes or are not stored.
  private static let unrefreshed = unstored + ["Content-Length", "Content-Encoding", "Content-Range"]

  private(set) var record: Record
  let freshness: Freshness

  init(_ record: Record, control: CacheControl? = nil) {
    let headers = HeaderFields(record.fields)
    self.record = record
    freshness = Freshness(
      status: record.status, headers: headers, control: control ?? CacheControl(headers), requested: record.requested,
      received: record.received)
  }

  /// Makes the entry for a response. Fails if it may not be stored, or would be of no use (§3).
  init?(_ response: Response, to request: Request, sentAs sent: HeaderFields, requested: Int, received: Int) {
    let headers = response.headers
    let control = CacheControl(headers)
    let isExplicit = control.maxAge != nil || control.allowsStoring || headers.contains("Expires")
    let isHeuristic = Freshness.heuristicStatuses.contains(response.status)
    let isUseful =
      isExplicit || control.staleWhileRevalidate != nil || control.staleIfError != nil || headers.contains("ETag")
      || headers.contains("Last-Modified")
    guard request.method == "GET", response.status >= 200, !Self.requestSpecificStatuses.contains(response.status),
      isHeuristic || (isExplicit && !control.mustUnderstand), isUseful, !control.noStore,
      !CacheControl(request.headers).noStore, case let vary = headers.variedNames, !vary.contains("*")
    else { return nil }

    let authorization = request.headers[exactly: "Authorization"]
    var latin1Names = authorization?.isLatin1 == true ? ["authorization"] : []
    var varied: [String: String?] = [:]
    // The credentials that answered a challenge are not there yet when the next request is looked up.
    for name in vary where name != "authorization" {
      let value = sent[exactly: name]
      varied[name] = .some(value?.text)
      if value?.isLatin1 == true { latin1Names.append(name) }
    }
    let record = Record(
      status: response.status, fields: headers.filter { !Self.unstored.contains(where: $0.isNamed) }, varied: varied,
      authorization: authorization?.text, latin1Names: latin1Names.isEmpty ? nil : latin1Names, requested: requested,
      received: received)
    self.init(record, control: control)
  }

  var status: Int { record.status }
  var headers: HeaderFields { HeaderFields(record.fields) }
  var variesWithCookies: Bool { record.varied.keys.contains("cookie") }

  var mayBeCutShort: Bool {
    get { record.mayBeCutShort == true }
    set { record.mayBeCutShort = newValue ? true : nil }
  }

  /// About how many bytes the head takes.
  var size: Int {
    record.fields.reduce(0) { $0 + MemoryLayout<HeaderFields.Field>.stride + $1.name.utf8.count + $1.value.utf8.count }
      + record.varied.reduce(0) { $0 + $1.key.utf8.count + ($1.value?.utf8.count ?? 0) }
      + (record.authorization?.utf8.count ?? 0)
  }

  /// Whether a request's headers select this response (§4.1).
  func matches(_ request: HeaderFields) -> Bool {
    func isSame(_ name: String, _ text: String?) -> Bool {
      request[exactly: name] == text.map { FieldValue($0, isLatin1: record.latin1Names?.contains(name) == true) }
    }
    return isSame("authorization", record.authorization) && record.varied.allSatisfy(isSame)
  }

  /// The conditional headers that ask the server whether the response is still current (§4.3.1).
  var conditions: HeaderFields {
    var conditions = HeaderFields()
    conditions[exactly: "If-None-Match"] = headers[exactly: "ETag"]
    conditions[exactly: "If-Modified-Since"] = headers[exactly: "Last-Modified"]
    return conditions
  }

  func hasSameValidators(as other: StoredResponse) -> Bool {
    headers[exactly: "ETag"] == other.headers[exactly: "ETag"]
      && headers[exactly: "Last-Modified"] == other.headers[exactly: "Last-Modified"]
  }

  /// Whether the headers of a response without the whole body, as to a HEAD, describe this version (§4.3.5).
  func isConfirmed(by other: HeaderFields) -> Bool {
    ["ETag", "Last-Modified", "Content-Length"].allSatisfy { name in
      guard let stated = other[exactly: name], let stored = headers[exactly: name] else { return true }
      return stated == stored
    }
  }

  /// Returns the entry updated with the headers of a 304 (§3.2), or nil if that names another version.
  func refreshed(by notModified: HeaderFields, requested: Int, received: Int) -> StoredResponse? {
    if let storedTag = headers[exactly: "ETag"], let newTag = notModified[exactly: "ETag"], storedTag != newTag,
      storedTag.bytes.trimmingPrefix("W/".utf8) != newTag.bytes.trimmingPrefix("W/".utf8)
    {
      return nil
    }
    var merged = HeaderFields(notModified.filter { !Self.unrefreshed.contains(where: $0.isNamed) })
    merged.complete(with: HeaderFields(record.fields.filter { !$0.isNamed("Age") && !$0.isNamed("Date") }))
    var fresh = record
    fresh.fields = Array(merged)
    fresh.requested = requested
    fresh.received = received
    return StoredResponse(fresh)
  }

  /// Whether a refreshed entry may stay. The 304 may have forbidden that, or made it vary by a header whose value was
  /// not kept.
  var mayStayStored: Bool {
    !freshness.control.noStore
      && headers.variedNames.allSatisfy { $0 == "authorization" || record.varied.keys.contains($0) }
  }
}

extension HeaderFields {
  fileprivate var variedNames: [String] { members(of: "Vary").map { $0.lowercased() } }
}
