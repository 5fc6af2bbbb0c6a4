public import FoundationEssentials
import SallyportDeviceCore
import SallyportMetrics
import SallyportTransport
import SallyportWire

/// The record of one task, modelled on `URLSessionTaskMetrics`.
///
/// Few records are ever read, so their text and dates are made only when a property is asked for.
public struct SessionTaskMetrics: Sendable {
  @NetworkActor private static var ids = TaskID.Generator()
  /// The memory in which `json` is put together, on whichever thread asks for it.
  private static let encodingMemory = Locked(BlockPool())

  /// The task's outcome: `ok`, or the code of the error that ended it.
  public let outcome: String

  private let task: TaskMetrics
  private let requests: [RequestSummary]
  /// The headers of each response that the gateway forwarded.
  private let gatewayFields: [Fields?]

  @NetworkActor init(
    kind: TaskMetrics.Kind, start: Instant, attempts: [RequestAttempt], redirectCount: Int,
    names: DeviceNames?, error: ClientError?
  ) {
    var task = TaskMetrics(id: Self.ids.next(), kind: kind, start: start, wallClockOffset: Instant.wallClockOffset)
    task.user = names?.user
    task.device = names?.device
    task.app = names?.app
    task.transactionMetrics = attempts.map { $0.metrics }
    task.redirectCount = redirectCount
    task.cause = error?.description ?? (attempts.last?.mayBeCutShort == true ? StreamFailure.mayBeCutShort : nil)
    task.end = .now
    self.task = task
    outcome = error?.code.rawValue ?? Outcome.ok.rawValue
    requests = attempts.map { $0.request }
    gatewayFields = attempts.map { $0.gatewayFields }
  }

  /// The id of this record. The gateway's record has another, which is a transaction's `gatewayID`.
  public var id: String { task.id.description }

  /// The time from the task's first use to its end.
  public var taskInterval: DateInterval {
    DateInterval(start: date(of: task.start), duration: (task.end - task.start).inSeconds)
  }

  /// The number of redirects that were followed.
  public var redirectCount: Int { task.redirectCount }

  /// An entry for each request, so also for each redirect, challenge, revalidation and retry.
  public var transactionMetrics: [SessionTransactionMetrics] {
    requests.indices.map { index in
      SessionTransactionMetrics(
        task.transactionMetrics[index], request: requests[index],
        gatewayFields: gatewayFields[index].map { HeaderFields($0) }, date: date(of:))
    }
  }

  /// The record as one line of JSON, in the form of the gateway's own records.
  public var json: String {
    Self.encodingMemory.withLock { pool in
      var encoder = RecordEncoder(nameOfCipherSuite: \.name)
      var line = ByteQueue(pool: pool)
      encoder.encode(task, outcome: outcome, requests: requests, into: &line)
      return String(line.bytes)
    }
  }

  private func date(of instant: Instant) -> Date {
    Date(timeIntervalSince1970: Double(instant.nanoseconds + task.wallClockOffset) / 1e9)
  }
}
