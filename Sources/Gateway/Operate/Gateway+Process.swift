import Glibc

private let descriptors: __rlimit_resource_t = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)

/// The usual soft limit of 1,024 descriptors would hold some 500 tunnels.
package func raiseDescriptorLimit() {
  var limit = rlimit()
  guard getrlimit(descriptors, &limit) == 0 else { return }
  limit.rlim_cur = limit.rlim_max
  setrlimit(descriptors, &limit)
}

extension Gateway {
  /// As of now, since an operator can change it with prlimit.
  static var descriptorLimit: Int {
    var limit = rlimit()
    getrlimit(descriptors, &limit)
    return Int(clamping: limit.rlim_cur)
  }

  /// To be called first, since a large configuration takes a while to load.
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
