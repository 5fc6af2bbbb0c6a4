import FoundationEssentials
import SallyportControl
import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// A request that a proxy's log shows.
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
  /// Whether the gateway refused it for an address of its server, which the log lacks.
  var wasAddressProhibited = false
}

/// One line of our own log, or of Squid's access log in the `squid`, `common` or `combined` format.
enum LogLine {
  case passed(LoggedRequest)
  /// A request that the rules refused at the time.
  case refused(LoggedRequest)
  /// A request that was refused for a reason that a replay can't judge, a push or a probe, which nobody depends on, or
  /// a terminated tunnel, whose requests have records of their own.
  case skipped

  init?(_ line: ArraySlice<UInt8>, decoder: JSONDecoder) {
    if line.first == UInt8(ascii: "{") {
      guard let record = try? decoder.decode(ParsedRecord.self, from: Data(line)) else { return nil }
      self.init(record)
    } else {
      guard let entry = SquidLogEntry(line) else { return nil }
      self = entry.logLine
    }
  }

  private init?(_ record: ParsedRecord) {
    guard let outcome = Outcome(rawValue: record.outcome) else { return nil }
    let wasRefused = outcome.isRefusal || outcome == .tlsProtocolBlocked || outcome == .tlsCipherBlocked
    guard !wasRefused || Self.isJudgedAgain(outcome, of: record), record.kind != "push", record.isProbe != true,
      record.isTerminated != true
    else {
      self = .skipped
      return
    }
    guard let attempt = record.transactionMetrics.last, let named = attempt.request.url.flatMap({ RequestTarget($0) })
    else {
      guard wasRefused else { return nil }
      self = .skipped
      return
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
    let carriedPlaintext =
      outcome == .ok && attempt.negotiatedTLSProtocolVersion == nil && attempt.countOfResponseBodyBytesReceived ?? 0 > 0
    request.wasPlaintextTunnel = record.kind == "tunnel" && (carriedPlaintext || outcome == .plaintextRefused)
    request.wasMarkedWouldDeny = record.wouldDeny == true
    request.wasAddressProhibited = outcome == .addressProhibited
    self = wasRefused ? .refused(request) : .passed(request)
  }

  /// Whether a refusal came from the configuration, and its record has what that decision needs.
  private static func isJudgedAgain(_ outcome: Outcome, of record: ParsedRecord) -> Bool {
    switch outcome {
    // A visitor's request may also be refused for the page that it comes from.
    case .notAllowed: Denial.isCause(record.cause ?? "")
    case .plaintextRefused, .addressProhibited, .notEntitled: true
    case .tlsProtocolBlocked: record.transactionMetrics.last?.negotiatedTLSProtocolVersion != nil
    default: false
    }
  }
}
