import FoundationEssentials
import SallyportControl
import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// A request that a proxy's log shows as allowed.
struct LoggedRequest {
  /// The kind of credential that the request came with, and its groups.
  enum Credential {
    case certificate(groups: [String])
    /// A device's certificate, with the groups that its row had.
    case device(groups: [String])
    case token(groups: [String])
    /// A visitor's session, with the groups that its user had.
    case session(groups: [String])
    /// The log does not say.
    case unknown
  }

  /// The request's target. Nil for a URL that the gateway doesn't carry, such as an `ftp://` one.
  let target: RequestTarget?
  /// The target's name in the report.
  let label: String
  /// The method and path. Nil for a tunnel.
  var resource: RequestedResource?
  var user: String?
  var app: String?
  var credential: Credential = .unknown
  var address: IPAddress?
  var tlsVersion: TLSVersion?
  var wasPlaintextTunnel = false
  var wasMarkedWouldDeny = false
}

/// One line of our own log, or of Squid's access log in its native format.
enum LogLine {
  case passed(LoggedRequest)
  /// A request that was refused at the time, a push or a probe, which nobody depends on, or a terminated
  /// tunnel, whose requests have records of their own.
  case skipped

  init?(_ line: ArraySlice<UInt8>, decoder: JSONDecoder) {
    if line.first == UInt8(ascii: "{") {
      guard let record = try? decoder.decode(ParsedRecord.self, from: Data(line)) else { return nil }
      self.init(record)
    } else {
      self.init(squid: line.split(whereSeparator: \.isBlank).map { String(decoding: $0, as: UTF8.self) })
    }
  }

  private init?(_ record: ParsedRecord) {
    guard let outcome = Outcome(rawValue: record.outcome) else { return nil }
    let wasRefused = outcome.isRefusal || outcome == .tlsProtocolBlocked || outcome == .tlsCipherBlocked
    guard !wasRefused, record.kind != "push", record.isProbe != true, record.isTerminated != true else {
      self = .skipped
      return
    }
    guard let attempt = record.transactionMetrics.last, let named = attempt.request.url.flatMap({ RequestTarget($0) })
    else {
      return nil
    }
    let target = record.kind == "udp" ? RequestTarget(named.server, over: .udp) : named
    var request = LoggedRequest(target: target, label: target.description, user: record.user, app: record.app)
    if target.scheme != nil, let method = attempt.request.method, let url = attempt.request.url {
      request.resource = RequestedResource(method: method, url: url)
    }
    if record.isPublished == true {
      request.credential = .session(groups: record.groups ?? [])
    } else if let groups = record.certificateGroups {
      request.credential = record.device == nil ? .certificate(groups: groups) : .device(groups: groups)
    } else if let groups = record.groups {
      request.credential = .token(groups: groups)
    }
    request.address = attempt.isProxyConnection == true ? nil : attempt.remoteAddress.flatMap { IPAddress($0) }
    request.tlsVersion = TLSVersion.allCases.first { $0.description == attempt.negotiatedTLSProtocolVersion }
    // A tunnel that ended before the server's hello has no version either.
    request.wasPlaintextTunnel =
      record.kind == "tunnel" && outcome == .ok && attempt.negotiatedTLSProtocolVersion == nil
      && attempt.countOfResponseBodyBytesReceived ?? 0 > 0
    request.wasMarkedWouldDeny = record.wouldDeny == true
    self = .passed(request)
  }

  /// Parses Squid's `time elapsed client code/status bytes method URL user hierarchy/peer type`, where the user may
  /// hold spaces.
  private init?(squid fields: [String]) {
    guard fields.count >= 10, Double(fields[0]) != nil, Int(fields[1]) != nil, fields[3].contains("/"),
      let hierarchy = fields[8...].firstIndex(where: Self.isHierarchy)
    else { return nil }
    let url = fields[6]
    guard !fields[3].contains("DENIED"), !url.hasPrefix("error:"), !url.hasPrefix("cache_object:") else {
      self = .skipped
      return
    }
    let target = fields[5] == "CONNECT" || url.contains("://") ? RequestTarget(url) : nil
    let site = url.split(separator: "/", maxSplits: 3, omittingEmptySubsequences: false).prefix(3)
    // What stands before an @ may be a password.
    let label = target?.description ?? site.map { $0.split(separator: "@").last ?? "" }.joined(separator: "/")
    let user = fields[7..<hierarchy].joined(separator: " ")
    var request = LoggedRequest(target: target, label: String(label.prefix(300)))
    if target?.scheme != nil { request.resource = RequestedResource(method: fields[5], url: url) }
    request.user = user == "-" ? nil : Self.unescaped(user)
    let route = fields[hierarchy].split(separator: "/", maxSplits: 1)
    if route.count == 2, route[0].hasSuffix("DIRECT") || route[0] == "ORIGINAL_DST" {
      request.address = IPAddress(String(route[1]))
    }
    self = .passed(request)
  }

  private static func isHierarchy(_ field: String) -> Bool {
    field.contains("/") && field.prefix { $0 != "/" }.allSatisfy { $0.isUppercase || $0 == "_" }
  }

  /// Unescapes a user's name. Squid doubles a backslash, as in `CORP\\alice`, and writes other odd bytes as `%xx`.
  private static func unescaped(_ user: String) -> String {
    String(decoding: ArraySlice(user.replacing(#"\\"#, with: #"\"#).utf8).percentDecoded, as: UTF8.self)
  }
}
