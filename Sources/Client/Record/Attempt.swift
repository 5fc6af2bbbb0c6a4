import SallyportMetrics
import SallyportWire

/// Gathers what one entry of a task's record is made from.
@Network package final class Attempt {
  package var asksForTiming = true
  package internal(set) var isForwarded = false

  let start: Instant
  private(set) var request = RequestSummary()
  var isDirect = false
  /// Whether, if it is forwarded, it counts as one of the session's connections to its host.
  var takesTurn = false
  var serverLeg: Leg?
  /// Set for an answer that needed no request.
  var fetchType: TransactionMetrics.ResourceFetchType?
  var status: Int?
  /// What the app has been given.
  var deliveredCount = 0
  /// For a raw stream.
  var conduit: Conduit?

  private var gatewayLeg: Leg?
  private var exchange: Exchange?
  private var answered: Instant?

  init(_ head: RequestHead, since start: Instant) {
    self.start = start
    request.noteMethod(of: head)
    request.noteURL(of: head, includingQuery: false)
  }

  func note(_ exchange: Exchange) -> Exchange {
    self.exchange = exchange
    return exchange
  }

  func noteGateway(_ uplink: Uplink) {
    if !isDirect { gatewayLeg = gatewayLeg ?? uplink.claimLeg(since: start) }
  }

  var mayBeCutShort: Bool { exchange?.mayBeCutShort == true }

  /// What the gateway said of a request that it forwarded.
  var gatewayFields: HeaderFields? { isForwarded ? exchange?.head.map { HeaderFields($0.fields) } : nil }

  var metrics: TransactionMetrics {
    var metrics = TransactionMetrics(fetchStartDate: start)
    let isAnswered = exchange != nil || conduit != nil
    metrics.status = status ?? exchange?.head?.status
    metrics.resourceFetchType = fetchType ?? (isAnswered ? .networkLoad : .unknown)
    metrics.isProxyConnection = !isDirect && (fetchType == nil || fetchType == .serverPush)
    metrics.connection = exchange?.details ?? serverLeg?.details ?? gatewayLeg?.details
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
    } else if let conduit {
      metrics.counts.requestBodyBytesSent = conduit.sentCount
      metrics.counts.requestBodyBytesBeforeEncoding = conduit.sentCount
      metrics.counts.responseBodyBytesReceived = conduit.receivedCount
    } else if let answered {
      metrics.requestStartDate = start
      metrics.requestEndDate = start
      metrics.responseStartDate = answered
      metrics.responseEndDate = answered
    }
    metrics.counts.responseBodyBytesAfterDecoding = deliveredCount
    return metrics
  }

  /// For an answer from the cache or from a responder.
  func noteLocalAnswer(_ response: Response, as type: TransactionMetrics.ResourceFetchType) {
    status = response.status
    fetchType = type
    answered = .now
  }

  /// The lookup is the gateway's name's. All that comes before the server's own TLS handshake counts as connecting.
  private func noteConnecting(in metrics: inout TransactionMetrics) {
    // Without a leg of its own to the server, an attempt that was tunnelled has reused a connection.
    let usesGatewayLeg = serverLeg != nil || isForwarded || exchange == nil
    guard let first = (usesGatewayLeg ? gatewayLeg : nil) ?? serverLeg else { return }
    let last = first.dates.connectEndDate == nil ? first : serverLeg ?? first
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
