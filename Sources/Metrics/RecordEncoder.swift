package import SallyportWire

/// An encoder that writes each task record as one line of JSON.
package struct RecordEncoder {
  private var dates = RFC3339Writer()

  private let nameOfCipherSuite: (CipherSuite) -> String

  /// Creates an encoder. The caller supplies the IANA names of cipher suites, which only the TLS library knows.
  package init(nameOfCipherSuite: @escaping (CipherSuite) -> String) {
    self.nameOfCipherSuite = nameOfCipherSuite
  }

  /// Appends one record. `outcome` and `requests` are for the client library, whose tasks have outcomes of their own
  /// and may make a different request in each attempt.
  package mutating func encode(
    _ task: borrowing TaskMetrics, outcome: String? = nil, requests: [RequestSummary] = [], into json: inout ByteQueue
  ) {
    dates.wallClockOffset = task.wallClockOffset
    json.append(#"{"id":"#, id: task.id)
    json.append(#","kind":"#, string: task.kind.rawValue)
    json.append(#","outcome":"#, string: outcome ?? task.outcome.rawValue)
    json.append(#","cause":"#, string: task.cause)
    json.append(#","user":"#, string: task.user)
    json.append(#","groups":"#, strings: task.groups)
    json.append(#","certificateGroups":"#, strings: task.certificateGroups)
    json.append(#","device":"#, string: task.device)
    json.append(#","app":"#, string: task.app)
    json.append(#","clientAddress":"#, address: task.clientAddress)
    json.append(#","clientProtocol":"#, string: task.clientProtocol?.rawValue)
    json.append(#","rule":"#, string: task.rule)
    json.append(#","wouldDeny":"#, flag: task.wouldDeny)
    if task.isProbe { json.append(#","isProbe":true"#) }
    if task.isTerminated { json.append(#","isTerminated":true"#) }
    if let tunnelID = task.tunnelID { json.append(#","tunnelId":"#, id: tunnelID) }
    if task.isPublished { json.append(#","isPublished":true"#) }
    if task.kind == .udp { encode(task.datagrams, into: &json) }
    json.append(#","traceId":"#, trace: task.traceID)
    json.append(#","taskInterval":{"start":"#, date: task.start, using: &dates)
    json.append(#","duration":"#, seconds: task.end - task.start)
    json.append(#"},"redirectCount":"#, number: task.redirectCount)
    json.append(#","transactionMetrics":["#)
    for index in task.transactionMetrics.indices {
      if index > 0 { json.append(",") }
      if index < requests.count { encode(requests[index], into: &json) } else { encode(task.request, into: &json) }
      encode(task.transactionMetrics[index], into: &json)
      json.append("}")
    }
    json.append("]}")
  }

  private func encode(_ datagrams: DatagramCounts, into json: inout ByteQueue) {
    json.append(#","datagrams":{"sent":"#, number: datagrams.sent)
    json.append(#","received":"#, number: datagrams.received)
    json.append(#","droppedToServer":"#, number: datagrams.droppedToServer)
    json.append(#","droppedToDevice":"#, number: datagrams.droppedToDevice)
    json.append("}")
  }

  private func encode(_ request: borrowing RequestSummary, into json: inout ByteQueue) {
    json.append(#"{"request":{"method":"#, text: request.methodName)
    json.append(#","url":"#, text: request.url)
    json.append("}")
  }

  private mutating func encode(_ attempt: borrowing TransactionMetrics, into json: inout ByteQueue) {
    json.append(#","response":{"status":"#, number: attempt.status)
    json.append(#"},"networkProtocolName":"#, string: attempt.connection?.networkProtocolName?.rawValue)
    json.append(#","isProxyConnection":"#, flag: attempt.isProxyConnection)
    json.append(#","isReusedConnection":"#, flag: attempt.isReusedConnection)
    json.append(#","resourceFetchType":"#, string: attempt.resourceFetchType.rawValue)

    let dial = attempt.connectionDates
    json.append(#","fetchStartDate":"#, date: attempt.fetchStartDate, using: &dates)
    json.append(#","domainLookupStartDate":"#, date: attempt.domainLookupStartDate, using: &dates)
    json.append(#","domainLookupEndDate":"#, date: attempt.domainLookupEndDate, using: &dates)
    json.append(#","connectStartDate":"#, date: dial.connectStartDate, using: &dates)
    json.append(#","secureConnectionStartDate":"#, date: dial.secureConnectionStartDate, using: &dates)
    json.append(#","secureConnectionEndDate":"#, date: dial.secureConnectionEndDate, using: &dates)
    json.append(#","connectEndDate":"#, date: dial.connectEndDate, using: &dates)
    json.append(#","requestStartDate":"#, date: attempt.requestStartDate, using: &dates)
    json.append(#","requestEndDate":"#, date: attempt.requestEndDate, using: &dates)
    json.append(#","responseStartDate":"#, date: attempt.responseStartDate, using: &dates)
    json.append(#","responseEndDate":"#, date: attempt.responseEndDate, using: &dates)

    let counts = attempt.counts
    json.append(#","countOfRequestHeaderBytesSent":"#, number: counts.requestHeaderBytesSent)
    json.append(#","countOfRequestBodyBytesSent":"#, number: counts.requestBodyBytesSent)
    json.append(#","countOfRequestBodyBytesBeforeEncoding":"#, number: counts.requestBodyBytesBeforeEncoding)
    json.append(#","countOfResponseHeaderBytesReceived":"#, number: counts.responseHeaderBytesReceived)
    json.append(#","countOfResponseBodyBytesReceived":"#, number: counts.responseBodyBytesReceived)
    json.append(#","countOfResponseBodyBytesAfterDecoding":"#, number: counts.responseBodyBytesAfterDecoding)

    let connection = attempt.connection
    json.append(#","localAddress":"#, address: connection?.local?.address)
    json.append(#","localPort":"#, number: connection?.local.map { Int($0.port) })
    json.append(#","remoteAddress":"#, address: connection?.remote.address)
    json.append(#","remotePort":"#, number: connection.map { Int($0.remote.port) })
    json.append(#","negotiatedTLSProtocolVersion":"#, string: connection?.tlsVersion?.description)
    json.append(#","negotiatedTLSCipherSuite":"#, string: connection?.cipherSuite.map(nameOfCipherSuite))
    json.append(#","domainResolutionProtocol":"#, string: attempt.domainResolutionProtocol.rawValue)
    json.append(#","isMultipath":false"#)
  }
}

extension ByteQueue {
  @inline(__always) fileprivate mutating func append(_ key: StaticString, id: TaskID) {
    append(key)
    append("\"")
    append(number: Int(id.value >> 32), radix: 16, width: 8)
    append(number: Int(id.value & 0xFFFF_FFFF), radix: 16, width: 8)
    append("\"")
  }
}
