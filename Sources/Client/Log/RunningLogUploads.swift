import Dispatch

/// The uploads of logs that this process is sending, so that a short command can let them finish.
package enum RunningLogUploads {
  /// Counts as one upload until it is released.
  final class Membership: Sendable {
    init() { group.enter() }
    deinit { group.leave() }
  }

  private static let group = DispatchGroup()

  /// Waits until no upload is being sent, for two seconds at most. It blocks. One that is cut off goes on later.
  package static func finish() {
    _ = group.wait(timeout: .now() + .seconds(2))
  }
}
