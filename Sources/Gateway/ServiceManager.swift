import Glibc
import SallyportConfiguration
import SallyportWire

/// A client of systemd's notify protocol (sd_notify(3)). Without NOTIFY_SOCKET it does nothing.
package final class ServiceManager {
  private let socketPath = environmentValue("NOTIFY_SOCKET")
  private let hasWatchdog =
    environmentValue("WATCHDOG_USEC") != nil && environmentValue("WATCHDOG_PID") ?? "\(getpid())" == "\(getpid())"
  private var hasHandedOver = false

  /// Whether there is a service manager, which starts the gateway again if it exits with a failure.
  var isPresent: Bool { socketPath != nil }

  package init() {}

  package func ready(status: String) {
    send("READY=1\nSTATUS=\(status.prefix { !$0.isNewline }.prefix(500))")
  }

  func reloading() {
    send("RELOADING=1\nMONOTONIC_USEC=\(Instant.now.nanoseconds / 1000)")
  }

  func stopping() {
    send("STOPPING=1")
  }

  func notifyWatchdog() {
    if hasWatchdog { send("WATCHDOG=1") }
  }

  /// Makes another process the service's main one. This process sends nothing more, until `takeBack`.
  func handOver(to process: pid_t) {
    send("MAINPID=\(process)\nREADY=1")
    hasHandedOver = true
  }

  /// Makes this process the main one again. systemd does not see the end of a main process that is our child.
  func takeBack(status: String) {
    hasHandedOver = false
    send("MAINPID=\(getpid())\nSTATUS=\(status)")
  }

  private func send(_ message: String) {
    var address = sockaddr_un()
    guard !hasHandedOver else { return }
    guard let socketPath, socketPath.utf8.count < MemoryLayout.size(ofValue: address.sun_path) else { return }
    // An @ stands for the NUL that starts an abstract name.
    let name = socketPath.hasPrefix("@") ? [0] + socketPath.utf8.dropFirst() : Array(socketPath.utf8)
    address.sun_family = sa_family_t(AF_UNIX)
    withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: name) }
    let descriptor = socket(AF_UNIX, Int32(SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue), 0)
    guard descriptor >= 0 else { return }
    defer { close(descriptor) }
    withUnsafePointer(to: address) { address in
      address.withMemoryRebound(to: sockaddr.self, capacity: 1) {
        _ = sendto(
          descriptor, message, message.utf8.count, 0, $0, socklen_t(MemoryLayout<sa_family_t>.size + name.count))
      }
    }
  }
}
