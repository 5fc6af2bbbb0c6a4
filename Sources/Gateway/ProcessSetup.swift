import FoundationEssentials
import Glibc

private let descriptorResource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)

/// Raises the limit on open descriptors to the hard limit. The usual soft limit of 1,024 would hold some 500 tunnels.
package func raiseDescriptorLimit() {
  var limit = rlimit()
  guard getrlimit(descriptorResource, &limit) == 0 else { return }
  limit.rlim_cur = limit.rlim_max
  setrlimit(descriptorResource, &limit)
}

extension GatewayProcess {
  /// The current limit on open descriptors, which an operator can change with prlimit.
  static var descriptorLimit: Int {
    var limit = rlimit()
    getrlimit(descriptorResource, &limit)
    return Int(clamping: limit.rlim_cur)
  }

  /// Whether this is process 1, or the command that process 1 was started to run, as by tini or `docker run --init`. When
  /// process 1 exits, the kernel kills every other process of its namespace.
  static var endsContainerOnExit: Bool {
    guard getppid() == 1 else { return getpid() == 1 }
    let words = FileManager.default.contents(atPath: "/proc/1/cmdline")?.split(separator: 0) ?? []
    let own = CommandLine.arguments.dropFirst()
    return words.suffix(own.count).map { String(decoding: $0, as: UTF8.self) }.elementsEqual(own)
  }

  /// Sets up signals and descriptors. It must be called first, since a large configuration takes a while to load.
  package static func prepareProcess() {
    // These would end the process until it handles them.
    for number in [SIGHUP, SIGUSR1, SIGUSR2] { signal(number, SIG_IGN) }
    // A log's reader that goes away must not take the gateway with it.
    signal(SIGPIPE, SIG_IGN)
    signal(SIGXFSZ, SIG_IGN)
    raiseDescriptorLimit()
    // Once there are threads, each doubling of the kernel's table of descriptors stalls them all for milliseconds.
    let high = fcntl(STDERR_FILENO, F_DUPFD, Int32(min(descriptorLimit, 1 << 16)) - 1)
    if high >= 0 { close(high) }
  }
}
