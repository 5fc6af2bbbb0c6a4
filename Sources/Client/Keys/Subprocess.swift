import Dispatch
import FoundationEssentials
import Glibc

/// Runs other programs. No shell is involved.
package enum Subprocess {
  package struct Outcome: Sendable {
    package let succeeded: Bool
    /// What it wrote to stdout and stderr, without the final line break.
    package let output: String
    /// Whether it was killed at its time limit.
    var timedOut = false

    var lines: [String] { output.split(separator: "\n").map(String.init) }
    var lastLine: String { lines.last ?? "it gave no reason" }
    var words: [String] { output.split(whereSeparator: \.isWhitespace).map(String.init) }
  }

  private static let outputLimit = 1 << 20

  /// Runs a program to its end, with a short text on its stdin. It blocks.
  /// - Parameter timeout: The time after which a program that still has its output open is killed.
  package static func run(_ words: [String], input: String = "", timeout: Duration? = nil) -> Outcome {
    var ends: [Int32] = [-1, -1]
    guard socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends) == 0 else {
      return Outcome(succeeded: false, output: String(cString: strerror(errno)))
    }
    defer { close(ends[0]) }
    // The socket's buffer takes a short text whole.
    send(ends[0], input, input.utf8.count, 0)
    shutdown(ends[0], Int32(SHUT_WR))
    let process = spawn(words, streams: ends[1])
    close(ends[1])
    guard let process else { return Outcome(succeeded: false, output: "\(words[0]) is not installed") }

    guard var output = readToEnd(of: ends[0], before: timeout.map { .now + $0 }) else {
      kill(process, SIGKILL)
      // A process that hangs in a driver ends only when the driver returns.
      DispatchQueue.global().async { _ = succeeds(process) }
      return Outcome(succeeded: false, output: "\(words[0]) did not finish in time", timedOut: true)
    }
    while output.last == UInt8(ascii: "\n") { output.removeLast() }
    return Outcome(succeeded: succeeds(process), output: String(decoding: output, as: UTF8.self))
  }

  /// Runs a program that may outlive the command, such as a browser. Returns whether it succeeded, or nil if it could
  /// not be started.
  package static func runDetached(_ words: [String]) async -> Bool? {
    guard let process = spawn(words, streams: nil) else { return nil }
    return (try? await blocking { succeeds(process) }) == true
  }

  /// Returns what a program writes, or nil if the deadline comes first.
  private static func readToEnd(of descriptor: Int32, before deadline: ContinuousClock.Instant?) -> [UInt8]? {
    var output: [UInt8] = []
    var block = [UInt8](repeating: 0, count: 4096)
    while true {
      if let deadline {
        let milliseconds = ((deadline - .now) / .milliseconds(1)).rounded(.up)
        guard milliseconds > 0 else { return nil }
        var request = pollfd(fd: descriptor, events: Int16(POLLIN), revents: 0)
        guard poll(&request, 1, Int32(milliseconds)) > 0 else { continue }
      }
      let count = read(descriptor, &block, block.count)
      guard count > 0 || (count < 0 && errno == EINTR) else { return output }
      if output.count < outputLimit { output += block.prefix(max(count, 0)) }
    }
  }

  /// Starts a program with `streams` as its stdin, stdout and stderr. Without them, it keeps none of the command's
  /// pipes open, and doesn't get its Control-C.
  private static func spawn(_ words: [String], streams: Int32?) -> pid_t? {
    var actions = posix_spawn_file_actions_t()
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    for descriptor in [STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO] {
      if let streams {
        posix_spawn_file_actions_adddup2(&actions, streams, descriptor)
      } else {
        posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0)
      }
    }
    var attributes = posix_spawnattr_t()
    posix_spawnattr_init(&attributes)
    defer { posix_spawnattr_destroy(&attributes) }
    // The calling thread blocks most signals, and the program would inherit that.
    var noSignals = sigset_t()
    sigemptyset(&noSignals)
    posix_spawnattr_setsigmask(&attributes, &noSignals)
    posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK | (streams == nil ? POSIX_SPAWN_SETPGROUP : 0)))

    // The command's own variables hold passwords and tokens.
    let variables = ProcessInfo.processInfo.environment.filter { !$0.key.hasPrefix("SALLYPORT_") }
    let arguments = words.map { strdup($0) }
    let environment = variables.map { strdup("\($0)=\($1)") }
    defer { for text in arguments + environment { free(text) } }
    var process: pid_t = 0
    let status = posix_spawnp(&process, words[0], &actions, &attributes, arguments + [nil], environment + [nil])
    return status == 0 ? process : nil
  }

  /// Waits for the process. It blocks.
  private static func succeeds(_ process: pid_t) -> Bool {
    var status: Int32 = 0
    while waitpid(process, &status, 0) < 0, errno == EINTR {}
    return status == 0
  }
}
