import FoundationEssentials
import Glibc
import SallyportTransport

/// The process that an upgrade starts: this one's command line again, which finds whatever binary is there now.
struct SuccessorProcess: Sendable {
  /// What the successor reports: that it serves or has failed to start, and later each reload, and its end.
  enum Event: Sendable {
    case ready
    case failed(String)
    case reloaded
    /// It has ended after it was ready, and waits for `reap`. It is the last unless a successor of its own still runs.
    case ended(isLast: Bool)
  }

  /// How a process has ended.
  struct Exit: CustomStringConvertible {
    fileprivate let status: Int32

    var isClean: Bool { status == 0 }
    var description: String {
      status & 0x7F == 0 ? "exited with status \(status >> 8)" : "was ended by signal \(status & 0x7F)"
    }
  }

  /// How long the successor may take to start. It is far more than the largest configuration takes to load.
  private static let startTimeoutInSeconds: Int32 = 60
  /// How often to look for the end of a successor whose own successor keeps the socket open.
  private static let exitCheckInMilliseconds: Int32 = 200

  let process: pid_t

  /// Starts the process. `report` is called on `loop`, with the process's id.
  init(
    inheriting inheritedDescriptors: InheritedDescriptors, on loop: EventLoop,
    report: @escaping @Sendable (Event, pid_t) -> Void
  )
    throws(SystemError)
  {
    var ends: [Int32] = [-1, -1]
    try SystemError.check(socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends))
    let ours = ends[0]
    let theirs = ends[1]
    defer { close(theirs) }
    do {
      let process = try Self.spawn(
        with: InheritedDescriptors(
          listeners: inheritedDescriptors.listeners, predecessors: inheritedDescriptors.predecessors + [theirs]))
      self.process = process
      try startThread { Self.follow(process, through: ours) { event in loop.post { report(event, process) } } }
    } catch {
      close(ours)
      throw error
    }
  }

  /// Collects a process that has ended. Its id is free for another process from then on.
  static func reap(_ process: pid_t) -> Exit {
    var status: Int32 = 0
    _ = retryingOnInterrupt { waitpid(process, &status, 0) }
    return Exit(status: status)
  }

  private static func spawn(with inheritedDescriptors: InheritedDescriptors) throws(SystemError) -> pid_t {
    var actions = posix_spawn_file_actions_t()
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    // Duplicating a descriptor onto itself is what keeps it open across the exec.
    for descriptor in inheritedDescriptors.listeners + inheritedDescriptors.predecessors {
      posix_spawn_file_actions_adddup2(&actions, descriptor, descriptor)
    }
    var variables = ProcessInfo.processInfo.environment.merging(inheritedDescriptors.variables) { _, new in new }
    variables["WATCHDOG_PID"] = nil
    let arguments = CommandLine.arguments.map { strdup($0) }
    let environment = variables.map { strdup("\($0)=\($1)") }
    defer { for text in arguments + environment { free(text) } }
    var process: pid_t = 0
    let status = posix_spawnp(&process, CommandLine.arguments[0], &actions, nil, arguments + [nil], environment + [nil])
    guard status == 0 else { throw SystemError(status) }
    return process
  }

  /// Reports the successor's events. It blocks until the last process that has the socket's other end is gone.
  private static func follow(_ process: pid_t, through socket: Int32, report: (Event) -> Void) {
    defer { close(socket) }
    let isInTime = isReadable(socket, withinMilliseconds: startTimeoutInSeconds * 1000)
    guard isInTime, readByte(from: socket) else {
      if !isInTime { kill(process, SIGKILL) }
      let exit = reap(process)
      return report(.failed("the new process \(isInTime ? "\(exit)" : "was not ready in \(startTimeoutInSeconds)s")"))
    }
    report(.ready)
    while true {
      // A process has closed its descriptors by the time that it has ended, so the socket is looked at second.
      let hasEnded = hasEnded(process, waiting: false)
      if isReadable(socket, withinMilliseconds: hasEnded ? 0 : exitCheckInMilliseconds) {
        guard readByte(from: socket) else { break }
        report(.reloaded)
      } else if hasEnded {
        report(.ended(isLast: false))
        while readByte(from: socket) { report(.reloaded) }
        return
      }
    }
    if hasEnded(process, waiting: true) { report(.ended(isLast: true)) }
  }

  /// Whether the process has ended. It is not reaped, so that if this process exits first, systemd learns of that end.
  private static func hasEnded(_ process: pid_t, waiting: Bool) -> Bool {
    var information = siginfo_t()
    let options = WEXITED | WNOWAIT | (waiting ? 0 : WNOHANG)
    return retryingOnInterrupt { waitid(P_PID, id_t(process), &information, options) } < 0 || information.si_signo != 0
  }

  private static func isReadable(_ socket: Int32, withinMilliseconds timeout: Int32) -> Bool {
    var readable = pollfd(fd: socket, events: Int16(POLLIN), revents: 0)
    return retryingOnInterrupt { poll(&readable, 1, timeout) } > 0
  }

  /// Waits for a byte, and returns false if the socket ends instead.
  private static func readByte(from socket: Int32) -> Bool {
    var byte = UInt8(0)
    return retryingOnInterrupt { read(socket, &byte, 1) } == 1
  }

  /// Repeats a system call for as long as a signal interrupts it.
  private static func retryingOnInterrupt<Count: SignedInteger>(_ call: () -> Count) -> Count {
    while true {
      let result = call()
      if result >= 0 || errno != EINTR { return result }
    }
  }
}
