import Glibc
import SallyportClient
import SallyportTransport

/// The request to end a command that runs until it is stopped. SIGTERM or Ctrl-C makes it, and a second signal ends the
/// process at once.
@NetworkActor final class StopRequest {
  private let made = LoopCondition()
  private var exitStatus: Int32?

  /// With `atHangup`, the end of the terminal makes the request too, unless `nohup` has started the command.
  init(atHangup: Bool = false) {
    // A reader of the output that goes away must not take the command with it.
    signal(SIGPIPE, SIG_IGN)
    // The default action is nil, and anything else here is "ignore".
    let takesHangup = atHangup && signal(SIGHUP, SIG_IGN) == nil
    var hasSignal = false
    for number in [SIGTERM, SIGINT] + (takesHangup ? [SIGHUP] : []) {
      NetworkActor.loop.handleSignal(number) { [self] in
        if hasSignal { _exit(0) }
        hasSignal = true
        request(status: 0)
      }
    }
  }

  func request(status: Int32) {
    exitStatus = exitStatus ?? status
    made.notify()
  }

  /// Waits for the first request, and returns the exit status that it asks for.
  func status() async -> Int32 {
    try? await made.wait { exitStatus != nil }
    return exitStatus ?? 0
  }
}
