import FoundationEssentials
import Glibc
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportWire

extension PrometheusText {
  /// Adds the process's metrics, under the names that Prometheus's own libraries use, so that common dashboards and
  /// alerts find them.
  mutating func addProcess(startedAt start: Instant, descriptorLimit: Int) {
    var time = timespec()
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time)
    let cpu = Interval(nanoseconds: time.tv_sec * 1_000_000_000 + time.tv_nsec)
    add(.counter, "process_cpu_seconds_total", help: "CPU time of all threads.", value: cpu.inSeconds)
    add(.gauge, "process_start_time_seconds", help: "When the process started.", value: Int(Timestamp(start).unixTime))
    add(.gauge, "process_max_fds", help: "The limit on open descriptors.", value: descriptorLimit)
    // Reading /proc takes a descriptor, so these two are missing while there is none.
    if let descriptors = try? FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd") {
      add(.gauge, "process_open_fds", help: "Open descriptors.", value: descriptors.count - 1)
    }
    let sizes = try? String(contentsOfFile: "/proc/self/statm", encoding: .utf8)
    if let pages = sizes?.split(separator: " ").dropFirst().first.flatMap({ Int($0) }) {
      add(.gauge, "process_resident_memory_bytes", help: "Resident memory.", value: pages * Int(getpagesize()))
    }
  }
}
