import SallyportPolicy
import SallyportWire

/// One line of Squid's access log, in one of the formats that Squid has built in.
struct SquidLogEntry {
  /// Squid's result code, such as `TCP_MISS` or `TCP_DENIED`.
  private let result: Substring
  private let status: Substring
  private let method: String
  private let url: String
  /// The user's name as it is logged, or `-`.
  private let user: String
  /// The server's address, if Squid dialled it and the format has it.
  private var address: IPAddress?

  init?(_ line: ArraySlice<UInt8>) {
    let fields = line.split(whereSeparator: \.isBlank).map { String(decoding: $0, as: UTF8.self) }
    guard let entry = Self(native: fields) ?? Self(combined: fields) else { return nil }
    self = entry
  }

  /// Parses `time elapsed client result/status bytes method URL user hierarchy/peer type`, where the user may hold
  /// spaces.
  private init?(native fields: [String]) {
    guard fields.count >= 10, Double(fields[0]) != nil, Int(fields[1]) != nil,
      let slash = fields[3].firstIndex(of: "/"),
      let hierarchy = fields[8...].firstIndex(where: { Self.hasCode($0, before: "/") })
    else { return nil }
    result = fields[3][..<slash]
    status = fields[3][slash...].dropFirst()
    method = fields[5]
    url = fields[6]
    user = fields[7..<hierarchy].joined(separator: " ")
    let route = fields[hierarchy].split(separator: "/", maxSplits: 1)
    if route.count == 2, route[0].hasSuffix("DIRECT") || route[0] == "ORIGINAL_DST" {
      address = IPAddress(String(route[1]))
    }
  }

  /// Parses `client ident user [time zone] "method URL version" status bytes "referrer" "agent" result:hierarchy`.
  /// The `common` format is the same without the referrer and the agent.
  private init?(combined fields: [String]) {
    guard fields.count >= 11,
      let time = (3..<fields.count - 7).first(where: { Self.startsTimeAndRequest(fields[$0...]) }),
      let last = Self.resultField(in: fields[(time + 7)...])
    else { return nil }
    result = last.prefix { $0 != ":" }
    status = fields[time + 5][...]
    method = String(fields[time + 2].dropFirst())
    url = fields[time + 3]
    user = fields[2..<time].joined(separator: " ")
  }

  var logLine: LogLine {
    guard !url.hasPrefix("error:"), !url.hasPrefix("cache_object:") else { return .skipped }
    guard result.contains("DENIED") else { return .passed(request) }
    // These ask for a credential, and the request is logged again when it comes with one.
    return status == "407" || status == "401" ? .skipped : .refused(request)
  }

  private var request: LoggedRequest {
    let target = method == "CONNECT" || url.contains("://") ? RequestTarget(url) : nil
    let site = url.split(separator: "/", maxSplits: 3, omittingEmptySubsequences: false).prefix(3)
    // What stands before an @ may be a password.
    let label = target?.description ?? site.map { $0.split(separator: "@").last ?? "" }.joined(separator: "/")
    var request = LoggedRequest(target: target, label: String(label.prefix(300)))
    if target?.scheme != nil { request.resource = RequestedResource(method: method, url: url) }
    request.user = user == "-" ? nil : Self.unescaped(user)
    request.address = address
    return request
  }

  private static func startsTimeAndRequest(_ fields: ArraySlice<String>) -> Bool {
    let start = fields.startIndex
    return fields[start].hasPrefix("[") && fields[start + 1].hasSuffix("]") && fields[start + 2].hasPrefix("\"")
      && fields[start + 4].hasSuffix("\"") && Int(fields[start + 5]) != nil
  }

  /// Returns the field with the result. The client chooses the referrer and the agent, and Squid escapes no quote in
  /// them, so it is sought from the end. With `log_mime_hdrs`, two lists of headers in brackets follow it.
  private static func resultField(in fields: ArraySlice<String>) -> String? {
    var fields = fields
    for _ in 0..<2 where fields.last?.hasSuffix("]") == true {
      fields = fields[..<(fields.lastIndex { $0.hasPrefix("[") } ?? fields.endIndex)]
    }
    return fields.last { hasCode($0, before: ":") }
  }

  /// Whether the field starts with a code in capitals, such as `HIER_DIRECT`, and then the separator.
  private static func hasCode(_ field: String, before separator: Character) -> Bool {
    field.contains(separator) && field.prefix { $0 != separator }.allSatisfy { $0.isUppercase || $0 == "_" }
  }

  /// Unescapes a user's name. Squid doubles a backslash, as in `CORP\\alice`, and writes other odd bytes as `%xx`.
  private static func unescaped(_ user: String) -> String {
    String(decoding: ArraySlice(user.replacing(#"\\"#, with: #"\"#).utf8).percentDecoded, as: UTF8.self)
  }
}
