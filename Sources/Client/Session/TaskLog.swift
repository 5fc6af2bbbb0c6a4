import FoundationEssentials
import SallyportMetrics
import SallyportWire

/// Writes the events of one task to the session's `logHandler`. Without a handler a task has no log, so `log?.…` builds
/// no text.
@NetworkActor final class TaskLog {
  private static var taskCount = 0

  private let handler: @Sendable (LogEvent) -> Void
  private let number: Int
  private var url: String
  private var status: Int?
  private var hasEnded = false

  /// Logs the start of a job, and later its end. Fails if the session has no handler.
  init?(starting job: Job, method: String, url: @autoclosure () -> String) {
    guard let handler = job.session.configuration.logHandler else { return nil }
    Self.taskCount += 1
    self.handler = handler
    self.url = url()
    number = Self.taskCount
    write(.debug, .start, "\(method) \(self.url) started")
    job.atEnd { self.ended(with: job.result) }
  }

  /// Notes the response to a request, whose URL HSTS may have changed.
  func received(_ fetched: FetchResult, for request: Request) {
    url = request.url.redacted
    status = fetched.response.status
    guard fetched.attempt.fetchType == .localCache else { return }
    write(.debug, .cache, "the cache answered for \(url)")
  }

  func redirected(by response: Response, to next: URL) {
    let previous = url
    url = next.redacted
    status = nil
    write(.info, .redirect, "\(previous) redirected with \(response.status) to \(url)")
  }

  func challenged(with challenge: Challenge) {
    let realm = challenge.realm.map { " in the realm \"\($0)\"" } ?? ""
    write(.info, .challenge, "\(challenge.host) asked for \(challenge.method) authentication\(realm)")
  }

  func retrying(after error: ClientError) {
    write(.warning, .retry, "\(url) will be requested again after \(Self.describe(error))")
  }

  private func ended(with result: Result<Void, any Error>?) {
    defer { hasEnded = true }
    guard case .failure(let error) = result else {
      return write(.info, .end, "\(url) finished" + (status.map { " with status \($0)" } ?? ""))
    }
    if ClientError(wrapping: error).code == .cancelled {
      write(.info, .end, "\(url) was cancelled")
    } else {
      write(.error, .end, "\(url) failed with \(Self.describe(error))")
    }
  }

  /// Describes an error without secrets. The text of an app's own error may hold anything, so only its type is named,
  /// and a peer's message may quote a URL, so whatever looks like a query is left out.
  private static func describe(_ error: any Error) -> String {
    guard let error = error as? ClientError else { return "an error of the type \(type(of: error))" }
    let words = error.description.split(separator: " ").map { String($0).halves(at: "?").0 }
    return "\(error.code.rawValue): \(words.joined(separator: " "))"
  }

  private func write(_ level: LogEvent.Level, _ kind: LogEvent.Kind, _ message: String) {
    guard !hasEnded else { return }
    handler(LogEvent(level: level, kind: kind, taskNumber: number, url: url.logLine, message: message.logLine))
  }
}

extension URL {
  /// The scheme, host, port and path. A URL without a host, such as `data:`, keeps only its scheme, since its path may
  /// be its content.
  var redacted: String {
    guard var parts = URLComponents(url: self, resolvingAgainstBaseURL: true), parts.encodedHost != nil else {
      return "\(scheme ?? ""):"
    }
    parts.user = nil
    parts.password = nil
    parts.query = nil
    parts.fragment = nil
    return parts.string ?? ""
  }
}

extension String {
  private static let longestLogLine = 1024

  /// The text as one line of limited length, in which nothing can move a terminal's cursor or reorder what it shows.
  var logLine: String {
    let kept = unicodeScalars.prefix(Self.longestLogLine)
    let escaped: [String] = kept.map { scalar in
      switch scalar.properties.generalCategory {
      case .control, .format, .lineSeparator, .paragraphSeparator: scalar.escaped(asASCII: true)
      default: String(scalar)
      }
    }
    return escaped.joined() + (kept.endIndex == unicodeScalars.endIndex ? "" : "...")
  }
}
