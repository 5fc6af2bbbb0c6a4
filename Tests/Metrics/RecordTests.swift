import Foundation
import SallyportMetrics
import SallyportWire
import Testing

@Suite struct RecordTests {
  static func at(_ microseconds: Int) -> Instant { Instant(nanoseconds: microseconds * 1000) }

  /// Returns a task that starts one microsecond before a leap day.
  func task() -> TaskMetrics {
    var ids = TaskID.Generator()
    var task = TaskMetrics(
      id: ids.next(), kind: .request, start: Self.at(0), wallClockOffset: 1_709_164_799_999_999_000)
    var attempt = TransactionMetrics(fetchStartDate: Self.at(0))
    attempt.requestStartDate = Self.at(1)
    attempt.requestEndDate = Self.at(101)
    attempt.responseStartDate = Self.at(3101)
    attempt.responseEndDate = Self.at(2_000_042)
    attempt.connection = ConnectionDetails(local: nil, remote: SocketAddress(IPAddress(v4: 0x0A00_FF01), port: 443))
    task.end = Self.at(2_000_042)
    task.transactionMetrics = [attempt]
    return task
  }

  func encoded(_ task: TaskMetrics) throws -> (line: String, task: [String: Any], attempt: [String: Any]) {
    var encoder = RecordEncoder { "\($0.number)" }
    var json = ByteQueue(pool: BlockPool())
    encoder.encode(task, into: &json)
    let object = try #require(try JSONSerialization.jsonObject(with: Data(Array(json.bytes))) as? [String: Any])
    return (String(json.bytes), object, try #require((object["transactionMetrics"] as? [[String: Any]])?.first))
  }

  @Test func writesDatesAddressesAndNulls() throws {
    let task = task()
    let (line, object, attempt) = try encoded(task)
    #expect(object["id"] as? String == task.id.description)
    #expect(line.contains(#""taskInterval":{"start":"2024-02-28T23:59:59.999999Z","duration":2.000042}"#))
    #expect(attempt["requestStartDate"] as? String == "2024-02-29T00:00:00.000000Z")
    #expect(attempt["responseEndDate"] as? String == "2024-02-29T00:00:02.000041Z")
    #expect(attempt["connectStartDate"] is NSNull)
    #expect(attempt["remoteAddress"] as? String == "10.0.255.1")
  }

  @Test func aUsersTextStaysTextOnOneLine() throws {
    var task = task()
    task.user = "zoë\",\"outcome\":\"x\\\n\u{1B}[2J\0"
    let (line, object, _) = try encoded(task)
    #expect(object["user"] as? String == task.user)
    #expect(object["outcome"] as? String == "ok")
    #expect(line.utf8.allSatisfy { $0 >= 0x20 })
  }

  @Test func mergedStatisticsGiveCumulativeBuckets() {
    var first = RuleStatistics()
    var second = RuleStatistics()
    first.add(task())
    second.add(task())
    first.add(second)
    var page = PrometheusText()
    page.add(rules: ["*.a.test": first])
    let lines = Set(page.text.split(separator: "\n").map(String.init))
    let name = "sallyport_phase_duration_seconds"
    #expect(
      lines.isSuperset(of: [
        #"sallyport_transactions_total{kind="request",rule="*.a.test",outcome="ok"} 2"#,
        name + #"_bucket{rule="*.a.test",phase="request",le="0.0001"} 2"#,
        name + #"_bucket{rule="*.a.test",phase="wait",le="0.0025"} 0"#,
        name + #"_bucket{rule="*.a.test",phase="wait",le="0.005"} 2"#,
        name + #"_bucket{rule="*.a.test",phase="wait",le="+Inf"} 2"#,
        name + #"_sum{rule="*.a.test",phase="wait"} 0.006"#,
        name + #"_count{rule="*.a.test",phase="dns"} 0"#,
      ]))
  }
}
