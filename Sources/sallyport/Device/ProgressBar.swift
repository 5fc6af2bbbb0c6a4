import Glibc
import SallyportClient

/// Shows a transfer on the terminal once it has lasted half a second.
struct ProgressBar {
  private static let width = 30

  private let drawing: Task<Void, Never>

  /// Starts the bar. Fails where nobody would see it, or where a body would be printed through it.
  init?(for task: SessionTask, sharingTerminalWithBody: Bool) {
    guard isatty(STDERR_FILENO) == 1, !sharingTerminalWithBody || isatty(STDOUT_FILENO) == 0 else { return nil }
    drawing = Task {
      guard (try? await Task.sleep(for: .milliseconds(500))) != nil else { return }
      var earlier = task.progress
      while (try? await Task.sleep(for: .milliseconds(250))) != nil {
        let now = task.progress
        Self.show(
          Self.line(
            now, perSecond: 4 * max(0, now.bytesSent + now.bytesReceived - earlier.bytesSent - earlier.bytesReceived)))
        earlier = now
      }
      Self.show("")
    }
  }

  func finish() async {
    drawing.cancel()
    await drawing.value
  }

  private static func line(_ progress: SessionTask.Progress, perSecond: Int) -> String {
    let isSending = progress.bytesSent > 0 && progress.bytesReceived == 0
    let done = isSending ? progress.bytesSent : progress.bytesReceived
    let total = isSending ? progress.bytesExpectedToSend : progress.bytesExpectedToReceive
    let figures =
      "\(Waterfall.text(bytes: done)) \(isSending ? "sent" : "received"), \(Waterfall.text(bytes: perSecond))/s"
    guard let total, total > 0 else { return figures }
    let share = min(1, Double(done) / Double(total))
    let bar = (0..<width).map { Double($0) < share * Double(width) ? "█" : " " }.joined()
    return "|\(bar)| \(Int(share * 100))%  \(figures)"
  }

  private static func show(_ line: String) {
    _ = write("\r\(line)\u{1B}[K", to: STDERR_FILENO)
  }
}
