import FoundationEssentials
import Glibc
import SallyportClient

/// Runs other programs. No shell is involved.
enum Subprocess {
  struct Outcome: Sendable {
    let succeeded: Bool
    /// What it wrote to stdout and stderr, without the final line break.
    let output: String
  }

  private static let outputLimit = 1 << 20

  /// Runs a program to its end, with a short text on its stdin. It blocks.
  static func run(_ words: [String], input: String = "") -> Outcome {
    var ends: [Int32] = [-1, -1]
    guard socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends) == 0 else {
      return Outcome(succeeded: false, output: systemError)
    }
    defer { close(ends[0]) }
    _ = write(input, to: ends[0])
    shutdown(ends[0], Int32(SHUT_WR))
    let process = spawn(words, streams: ends[1])
    close(ends[1])
    guard let process else { return Outcome(succeeded: false, output: "\(words[0]) is not installed") }

    var output: [UInt8] = []
    var block = [UInt8](repeating: 0, count: 4096)
    while case let count = read(ends[0], &block, block.count), count > 0 || (count < 0 && errno == EINTR) {
      if output.count < outputLimit { output += block.prefix(max(count, 0)) }
    }
    while output.last == UInt8(ascii: "\n") { output.removeLast() }
    return Outcome(succeeded: succeeds(process), output: String(decoding: output, as: UTF8.self))
  }

  /// Runs a program that may outlive the command, such as a browser. Returns whether it succeeded, or nil if it could
  /// not be started.
  static func runDetached(_ words: [String]) async -> Bool? {
    guard let process = spawn(words, streams: nil) else { return nil }
    return (try? await blocking { succeeds(process) }) == true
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
