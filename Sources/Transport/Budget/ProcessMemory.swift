import CLibUV
import CSocket
import Glibc

/// The memory of the process as a whole.
package enum ProcessMemory {
  private static let fixedLimit: Int = min(Int(clamping: uv_get_total_memory()), ControlGroup().memoryLimit ?? .max)

  /// The address space that a worker takes without using it: its stack, and what the allocator reserves for a thread.
  private static let addressSpacePerWorker = 64 << 20

  /// Returns the most bytes that the process may use: the least of the machine's memory, the control group's limit, and
  /// what its workers leave of the limits on its address space. An operator can change the last with prlimit.
  package static func limit(workerCount: Int) -> Int {
    [RLIMIT_AS, RLIMIT_DATA].reduce(fixedLimit) { least, resource in
      var limit = rlimit()
      getrlimit(__rlimit_resource_t(resource.rawValue), &limit)
      let addressSpace = Int(clamping: limit.rlim_cur)
      return min(least, max(addressSpace - workerCount * addressSpacePerWorker, addressSpace / 8))
    }
  }

  /// Returns to the system what this thread has freed. The allocator does so only in the course of further work.
  package static func releaseUnused() {
    shim_release_unused_memory()
  }
}
