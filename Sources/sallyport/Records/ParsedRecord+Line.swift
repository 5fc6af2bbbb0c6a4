import SallyportConfiguration

extension ParsedRecord {
  private static let secondsInDay: Double = 86400

  /// The record as one line for a terminal.
  var line: String {
    let attempt = transactionMetrics.last
    let method = kind == "push" || kind == "udp" ? kind.uppercased() : attempt?.request.method
    let request = [method, attempt?.request.url].map(Self.word)
    let marks = (wouldDeny == true ? " wouldDeny" : "") + (isProbe == true ? " probe" : "")
    let ending = outcome + (cause.map { " (\($0))" } ?? "") + marks
    let columns = [
      "\(taskInterval.start.prefix(23))Z", id, Self.word(user), request.joined(separator: " "), ending,
      attempt?.response?.status.map(String.init) ?? "-", timing,
    ]
    return columns.joined(separator: "  ").printable
  }

  /// Returns the text of one column, quoted if it could pass for several columns.
  private static func word(_ text: String?) -> String {
    guard let text else { return "-" }
    return text.isEmpty || text.unicodeScalars.contains { $0 == " " || $0 == "\"" } ? text.quoted : text
  }

  private var timing: String {
    guard let last = transactionMetrics.last else { return Self.text(seconds: taskInterval.duration) }
    var phases: [(name: String, start: String?, end: String?)] = [
      ("dns", last.domainLookupStartDate, last.domainLookupEndDate),
      ("connect", last.connectStartDate, last.secureConnectionStartDate ?? last.connectEndDate),
      ("tls", last.secureConnectionStartDate, last.secureConnectionEndDate),
    ]
    if kind != "tunnel", kind != "udp" {
      phases.append(("request", last.requestStartDate, last.requestEndDate))
      phases.append(("wait", last.requestEndDate, last.responseStartDate))
      phases.append(("response", last.responseStartDate, last.responseEndDate))
    } else if last.negotiatedTLSProtocolVersion != nil {
      phases.append(("handshake", last.requestStartDate, last.responseStartDate))
      phases.append(("open", last.responseStartDate, nil))
    } else {
      phases.append(("open", last.requestStartDate, nil))
    }
    var parts = transactionMetrics.count > 1 ? ["attempt \(transactionMetrics.count)"] : []
    if last.isReusedConnection == true { parts.append("reused") }
    for phase in phases {
      guard let start = phase.start.flatMap(offset) else { continue }
      // A phase without an end is the one in which the task ended.
      let length = (phase.end.flatMap(offset) ?? taskInterval.duration) - start
      if length >= 0 { parts.append("\(phase.name) \(Self.text(seconds: length))") }
    }
    return Self.text(seconds: taskInterval.duration) + (parts.isEmpty ? "" : " (\(parts.joined(separator: ", ")))")
  }

  private func offset(of date: String) -> Double? {
    guard let moment = Self.seconds(in: date), let start = Self.seconds(in: taskInterval.start) else { return nil }
    return moment - start
  }

  /// Parses an RFC 3339 time into seconds from an arbitrary epoch, which serves only for differences. Foundation's
  /// parser would drop the microseconds.
  private static func seconds(in date: String) -> Double? {
    let parts = date.split { "-T:Z".contains($0) }.compactMap { Double($0) }
    guard parts.count == 6, parts.allSatisfy({ (0..<10000).contains($0) }) else { return nil }
    // Years are counted from March, which puts each leap day at the end of its year.
    let isBeforeMarch = parts[1] <= 2
    let year = Int(parts[0]) - (isBeforeMarch ? 1 : 0)
    let month = Int(parts[1]) + (isBeforeMarch ? 9 : -3)
    let leapDays: Int = year / 4 - year / 100 + year / 400
    let days: Int = (year - 2000) * 365 + leapDays + (153 * month + 2) / 5 + Int(parts[2])
    let timeOfDay: Double = parts[3] * 3600 + parts[4] * 60 + parts[5]
    return Double(days) * secondsInDay + timeOfDay
  }

  private static func text(seconds: Double) -> String {
    seconds < 1 ? "\((seconds * 10000).rounded() / 10)ms" : "\((seconds * 100).rounded() / 100)s"
  }
}
