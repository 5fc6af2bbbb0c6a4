import SallyportConfiguration
import SallyportControl
import SallyportProxy

/// Keeps a log on the file that its path names now, as rotation needs. It is used on the main loop.
final class LogReopener {
  var onFailure: () -> Void = {}

  private let log: LogWriter
  private let isDurable: Bool
  private let jobs: BlockingJobs
  private let diagnostics: DiagnosticLog
  private var destination: Configuration.Log.Destination
  private var isOpening = false
  /// Whether the file that is being opened may no longer be the right one.
  private var isOutdated = false

  init(
    of log: LogWriter, at destination: Configuration.Log.Destination, isDurable: Bool = false, jobs: BlockingJobs,
    diagnostics: DiagnosticLog
  ) {
    self.log = log
    self.destination = destination
    self.isDurable = isDurable
    self.jobs = jobs
    self.diagnostics = diagnostics
  }

  /// Moves the log to the destination of a new configuration. Without a file, lines still go to the old one.
  func move(to destination: Configuration.Log.Destination, openedAs file: LogFile?) {
    self.destination = destination
    isOutdated = true
    if let file { log.redirect(to: file) }
  }

  /// Opens the destination again. Calls that come meanwhile are merged into one more attempt.
  func reopen() {
    isOutdated = isOpening
    guard !isOpening, destination != .discarded else { return }
    isOpening = true
    jobs.run("opening the log") { [destination, isDurable] in
      try LogFile(destination, isDurable: isDurable)
    } completion: { [self] result in
      isOpening = false
      switch result {
      case .success(let file): if !isOutdated { log.redirect(to: file) }
      case .failure(let error):
        onFailure()
        diagnostics.log("the old log stays open: \(error)")
      }
      if isOutdated { reopen() }
    }
  }
}
