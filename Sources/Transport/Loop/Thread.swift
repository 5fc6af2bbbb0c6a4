import CLibUV
import Glibc

/// Starts a thread that nobody joins: it ends with its body, or with the process.
package func startThread(_ body: @escaping @Sendable () -> Void) throws(SystemError) {
  final class Start {
    let body: () -> Void
    init(_ body: @escaping () -> Void) { self.body = body }
  }
  var thread = uv_thread_t()
  let entry: uv_thread_cb = { start in
    if let start { Unmanaged<Start>.fromOpaque(start).takeRetainedValue().body() }
  }
  let start = Unmanaged.passRetained(Start(body))
  let status = uv_thread_create(&thread, entry, start.toOpaque())
  if status < 0 { start.release() }
  try SystemError.check(uv: status)
  pthread_detach(thread)
}

/// Makes the calling thread wait for its turn when it is woken, instead of preempting a worker. It keeps its fair share
/// of the core. Where the system refuses, requests only wait a little longer.
package func useBatchScheduling() {
  let batchPolicy: Int32 = 3  // SCHED_BATCH, which Glibc's module hides.
  var parameters = sched_param()
  pthread_setschedparam(pthread_self(), batchPolicy, &parameters)
}

/// The number of cores that this process may keep busy: those that it may run on, or its CPU quota if that is less.
package let availableCores: Int = min(Int(uv_available_parallelism()), ControlGroup().cores ?? .max)
