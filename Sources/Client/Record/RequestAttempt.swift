import SallyportMetrics
import SallyportWire

/// One request of a task. It collects what that request's entry in the task's record is made from.
@NetworkActor package final class RequestAttempt {
  /// Whether the gateway is asked for its timings, if it forwards the request.
  package var asksForTiming = true
  package internal(set) var isForwarded = false

  let start: Instant
  private(set) var request = RequestSummary()
  var isDirect = false
  /// Whether, if it is forwarded, it counts as one of the session's connections to its host.
  var isHostLimited = false
  package internal(set) var serverConnect: ConnectAttempt?
  /// The source of a response that needed no request.
  var fetchType: TransactionMetrics.ResourceFetchType?
  var status: Int?
  /// The bytes of the body that the app has been given.
  var deliveredCount = 0
  /// The connection, if the task is a raw stream.
  var byteStream: AsyncByteStream?

  private var gatewayConnect: ConnectAttempt?
  private var exchange: ClientExchange?
  private var answered: Instant?

  init(_ head: RequestHead, since start: Instant) {
    self.start = start
    request.recordMethod(of: head)
    request.recordURL(of: head, includingQuery: false)
  }

  func attach(_ exchange: ClientExchange) -> ClientExchange {
    self.exchange = exchange
    return exchange
  }

  func noteGateway(_ gatewayClient: GatewayClient) {
    if !isDirect { gatewayConnect = gatewayConnect ?? gatewayClient.claimConnectAttempt(since: start) }
  }

  var mayBeCutShort: Bool { exchange?.mayBeCutShort == true }

  /// The response's headers, if the gateway forwarded the request.
  var gatewayFields: Fields? { isForwarded ? exchange?.head?.fields : nil }

  var metrics: TransactionMetrics {
    var metrics = TransactionMetrics(fetchStartDate: start)
    let isAnswered = exchange != nil || byteStream != nil
    metrics.status = status ?? exchange?.head?.status
    metrics.resourceFetchType = fetchType ?? (isAnswered ? .networkLoad : .unknown)
    metrics.isProxyConnection = !isDirect && (fetchType == nil || fetchType == .serverPush)
    metrics.connection = exchange?.details ?? serverConnect?.details ?? gatewayConnect?.details
    noteConnecting(in: &metrics)
    metrics.isReusedConnection = isAnswered && metrics.domainLookupStartDate == nil

    // A pushed response may have come before it was asked for.
    func dated(_ instant: Instant?) -> Instant? { instant.map { max($0, start) } }
    if let exchange {
      metrics.requestStartDate = dated(exchange.requestStart)
      metrics.requestEndDate = dated(exchange.requestEnd)
      metrics.responseStartDate = dated(exchange.responseStart)
      metrics.responseEndDate = dated(exchange.responseEnd)
      metrics.counts = exchange.wireCounts
      metrics.counts.requestBodyBytesBeforeEncoding = exchange.sentCount
    } else if let byteStream {
      metrics.counts.requestBodyBytesSent = byteStream.sentCount
      metrics.counts.requestBodyBytesBeforeEncoding = byteStream.sentCount
      metrics.counts.responseBodyBytesReceived = byteStream.receivedCount
    } else if let answered {
      metrics.requestStartDate = start
      metrics.requestEndDate = start
      metrics.responseStartDate = answered
      metrics.responseEndDate = answered
    }
    metrics.counts.responseBodyBytesAfterDecoding = deliveredCount
    return metrics
  }

  /// Records a response from the cache or from a responder.
  func noteLocalResponse(_ response: Response, as type: TransactionMetrics.ResourceFetchType) {
    status = response.status
    fetchType = type
    answered = .now
  }

  /// Fills in the dates of connecting. The lookup is that of the gateway's name, and everything before the server's own
  /// TLS handshake counts as connecting.
  private func noteConnecting(in metrics: inout TransactionMetrics) {
    // Without a connect attempt of its own to the server, a request that was tunnelled has reused a connection.
    let usesGatewayConnect = serverConnect != nil || isForwarded || exchange == nil
    guard let first = (usesGatewayConnect ? gatewayConnect : nil) ?? serverConnect else { return }
    let last = first.dates.connectEndDate == nil ? first : serverConnect ?? first
    // A dial that another task began counts from this one's start.
    func dated(_ instant: Instant?) -> Instant? { instant.map { max($0, start) } }
    metrics.domainLookupStartDate = dated(first.start)
    metrics.domainLookupEndDate = dated(first.lookupEnd)
    metrics.connectionDates.connectStartDate = dated(first.dates.connectStartDate)
    metrics.connectionDates.secureConnectionStartDate = dated(last.dates.secureConnectionStartDate)
    metrics.connectionDates.secureConnectionEndDate = dated(last.dates.secureConnectionEndDate)
    metrics.connectionDates.connectEndDate = dated(last.dates.connectEndDate)
  }
}
