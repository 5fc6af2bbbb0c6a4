import FoundationEssentials
public import SallyportClient
import SallyportDeviceProtocol
import SallyportPolicy

// What an administrator does about devices' activity logs.

extension Simulation {
  /// Turns activity logs on or off, as `registry.device_logs` does. They are off at first.
  /// - Parameters:
  ///   - isEnabled: Whether devices keep a log, and the gateway takes uploads.
  ///   - size: The most bytes that a device keeps, from 64 KiB to 8 MiB.
  ///   - maxDetail: The longest time for which detail may be on, in whole seconds.
  public func setLogsEnabled(_ isEnabled: Bool, size: Int = 2 << 20, maxDetail: Duration = .seconds(86400)) async {
    let policy = LogPolicy(size: size, maxDetail: Int(maxDetail.components.seconds))
    await simulator.changeSettings { $0.logs = isEnabled ? policy : nil }
  }

  /// Asks every device that has been activated so far for its log. `nextUploadedLog()` waits for one to arrive.
  public func requestLogs() async {
    await simulator.changeDevices { $0.logRequest = UUID().uuidString }
  }

  /// Turns detail on for every device that has been activated so far, for whole seconds. Nil turns it off.
  public func setLogDetail(for duration: Duration?) async {
    let now = Int(date.timeIntervalSince1970)
    let period = duration.map { DetailPeriod(start: now, end: now + Int($0.components.seconds)) }
    await simulator.changeDevices { $0.logDetail = period }
  }

  /// Returns the text of the oldest complete upload that this call has not returned yet, and waits if there is none.
  /// - Throws: `ClientError` with the code `cancelled` if the task is cancelled.
  public func nextUploadedLog() async throws(ClientError) -> String {
    try await simulator.logs.takeCompleted()
  }
}
