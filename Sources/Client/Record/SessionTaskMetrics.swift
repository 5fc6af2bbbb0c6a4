public import FoundationEssentials
import SallyportDeviceCore
import SallyportMetrics
import SallyportTransport
import SallyportWire

/// The record of one task, modelled on `URLSessionTaskMetrics`.
public struct SessionTaskMetrics: Sendable {
  @NetworkActor private static var ids = TaskID.Generator()

  public let id: String
  /// The task's outcome: `ok`, or the code of the error that ended it.
  public let outcome: String
  public let taskInterval: DateInterval
  public let redirectCount: Int
  /// An entry for each request, so also for each redirect, challenge, revalidation and retry.
  public let transactionMetrics: [SessionTransactionMetrics]
  /// The record as one line of JSON, in the form of the gateway's own records.
  public let json: String

  @NetworkActor init(
    kind: TaskMetrics.Kind, start: Instant, attempts: [RequestAttempt], redirectCount: Int,
    names: DeviceNames?, error: ClientError?
  ) {
    var task = TaskMetrics(id: Self.ids.next(), kind: kind, start: start, wallClockOffset: Instant.wallClockOffset)
    task.user = names?.user
    task.device = names?.device
    task.app = names?.app
    task.transactionMetrics = attempts.map(\.metrics)
    task.redirectCount = redirectCount
    task.cause = error?.description ?? (attempts.last?.mayBeCutShort == true ? StreamFailure.mayBeCutShort : nil)
    task.end = .now

    let offset = task.wallClockOffset
    func date(_ instant: Instant) -> Date { Date(timeIntervalSince1970: Double(instant.nanoseconds + offset) / 1e9) }
    id = task.id.description
    outcome = error?.code.rawValue ?? Outcome.ok.rawValue
    self.redirectCount = redirectCount
    taskInterval = DateInterval(start: date(start), duration: (task.end - start).inSeconds)
    transactionMetrics = zip(attempts, task.transactionMetrics).map {
      SessionTransactionMetrics($1, request: $0.request, gatewayFields: $0.gatewayFields, date: date)
    }
    var encoder = RecordEncoder(nameOfCipherSuite: \.name)
    var line = ByteQueue(pool: NetworkActor.loop.blocks)
    encoder.encode(task, outcome: outcome, requests: attempts.map(\.request), into: &line)
    json = String(line.bytes)
  }
}
