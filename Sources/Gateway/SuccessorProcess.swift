import FoundationEssentials
import Glibc
import SallyportTransport

/// The process that an upgrade starts: this one's command line again, which finds whatever binary is there now.
struct SuccessorProcess: Sendable {
  /// What the successor reports: that it serves or has failed to start, and later each reload.
  enum Event: Sendable {
    case ready
    case failed(String)
    case reloaded
  }

  /// How long the successor may take to start. It is far more than the largest configuration takes to load.
  private static let startTimeoutInSeconds: Int32 = 60

  let process: pid_t

  /// Starts the process. `report` is called on `loop`.
  init(
    inheriting inheritedDescriptors: InheritedDescriptors, on loop: EventLoop,
    report: @escaping @Sendable (Event) -> Void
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
      try startThread { Self.follow(process, through: ours) { event in loop.post { report(event) } } }
    } catch {
      close(ours)
      throw error
    }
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
    var readable = pollfd(fd: socket, events: Int16(POLLIN), revents: 0)
    var byte = UInt8(0)
    let isInTime = retryingOnInterrupt { poll(&readable, 1, startTimeoutInSeconds * 1000) } > 0
    guard isInTime, retryingOnInterrupt({ read(socket, &byte, 1) }) == 1 else {
      if !isInTime { kill(process, SIGKILL) }
      var status: Int32 = 0
      _ = retryingOnInterrupt { waitpid(process, &status, 0) }
      let end = status & 0x7F == 0 ? "exited with status \(status >> 8)" : "was ended by signal \(status & 0x7F)"
      return report(.failed("the new process \(isInTime ? end : "was not ready in \(startTimeoutInSeconds)s")"))
    }
    report(.ready)
    while retryingOnInterrupt({ read(socket, &byte, 1) }) == 1 { report(.reloaded) }
  }

  /// Repeats a system call for as long as a signal interrupts it.
  private static func retryingOnInterrupt<Count: SignedInteger>(_ call: () -> Count) -> Count {
    while true {
      let result = call()
      if result >= 0 || errno != EINTR { return result }
    }
  }
}
