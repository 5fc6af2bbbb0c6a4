import FoundationEssentials
import SallyportMetrics
import SallyportWire
import Testing

@testable import SallyportClient

@Suite struct RecordTests {
  private struct Line: Decodable {
    struct Interval: Decodable {
      let duration: Double
    }

    let id: String
    let outcome: String
    let taskInterval: Interval
  }

  @Test func aRecordReadsTheSameOnEveryThread() async throws {
    var configuration = SessionConfiguration()
    configuration.responders = [Responder(host: "app.test") { (Data("hello".utf8), Response(url: $0.url)) }]
    let session = Session(gateway: Gateway(urls: []), credential: .token("unused"), configuration: configuration)
    let task = session.task(with: Request(url: try #require(URL(string: "https://app.test/page?secret"))))
    _ = try await task.data()
    let record = try #require(task.metrics)

    let lines = await withTaskGroup(of: String.self) { group in
      for _ in 0..<100 { group.addTask { record.json } }
      return await group.reduce(into: Set<String>()) { $0.insert($1) }
    }
    #expect(lines == [record.json])
    let line = try JSONDecoder().decode(Line.self, from: Data(record.json.utf8))
    #expect([line.id, line.outcome] == [record.id, "ok"])
    #expect(abs(line.taskInterval.duration - record.taskInterval.duration) < 1e-5)

    let entry = try #require(record.transactionMetrics.first)
    #expect(record.taskInterval.start == entry.fetchStartDate)
    #expect([entry.method, entry.url] == ["GET", "https://app.test/page"])
    #expect(entry.resourceFetchType == .unknown)
    #expect(entry.countOfResponseBodyBytesAfterDecoding == 5)
  }

  @Test func eachPropertyOfATransactionHasItsOwnValue() throws {
    let start = Instant.now
    var metrics = TransactionMetrics(fetchStartDate: start)
    metrics.domainLookupStartDate = start + .seconds(1)
    metrics.domainLookupEndDate = start + .seconds(2)
    metrics.connectionDates.connectStartDate = start + .seconds(3)
    metrics.connectionDates.secureConnectionStartDate = start + .seconds(4)
    metrics.connectionDates.secureConnectionEndDate = start + .seconds(5)
    metrics.connectionDates.connectEndDate = start + .seconds(6)
    metrics.requestStartDate = start + .seconds(7)
    metrics.requestEndDate = start + .seconds(8)
    metrics.responseStartDate = start + .seconds(9)
    metrics.responseEndDate = start + .seconds(10)
    metrics.counts.requestHeaderBytesSent = 1
    metrics.counts.requestBodyBytesSent = 2
    metrics.counts.requestBodyBytesBeforeEncoding = 3
    metrics.counts.responseHeaderBytesReceived = 4
    metrics.counts.responseBodyBytesReceived = 5
    metrics.counts.responseBodyBytesAfterDecoding = 6
    metrics.isProxyConnection = true
    metrics.resourceFetchType = .serverPush
    metrics.connection = ConnectionDetails(
      local: SocketAddress(try #require(IPAddress("127.0.0.2")), port: 50000),
      remote: SocketAddress(try #require(IPAddress("127.0.0.3")), port: 8443))
    metrics.connection?.networkProtocolName = .h2
    metrics.connection?.tlsVersion = .tls13
    let fields: HeaderFields = ["Sallyport-Id": "abc", "Sallyport-Timing": "dns;dur=500, wait;dur=-1"]

    let entry = SessionTransactionMetrics(metrics, request: RequestSummary(), gatewayFields: fields) {
      Date(timeIntervalSince1970: ($0 - start).inSeconds)
    }

    let dates = [
      entry.fetchStartDate, entry.domainLookupStartDate, entry.domainLookupEndDate, entry.connectStartDate,
      entry.secureConnectionStartDate, entry.secureConnectionEndDate, entry.connectEndDate, entry.requestStartDate,
      entry.requestEndDate, entry.responseStartDate, entry.responseEndDate,
    ]
    #expect(dates == (0...10).map { Date(timeIntervalSince1970: Double($0)) })
    let counts = [
      entry.countOfRequestHeaderBytesSent, entry.countOfRequestBodyBytesSent,
      entry.countOfRequestBodyBytesBeforeEncoding, entry.countOfResponseHeaderBytesReceived,
      entry.countOfResponseBodyBytesReceived, entry.countOfResponseBodyBytesAfterDecoding,
    ]
    #expect(counts == Array(1...6))
    #expect([entry.isProxyConnection, entry.isReusedConnection] == [true, false])
    #expect(entry.resourceFetchType == .serverPush)
    #expect([entry.localAddress, entry.remoteAddress] == ["127.0.0.2", "127.0.0.3"])
    #expect([entry.localPort, entry.remotePort] == [50000, 8443])
    #expect([entry.networkProtocolName, entry.negotiatedTLSProtocolVersion] == ["h2", "TLSv1.3"])
    #expect(entry.negotiatedTLSCipherSuite == nil)
    #expect(entry.gatewayID == "abc")
    #expect(entry.gatewayTimings == ["dns": 0.5])
  }
}
