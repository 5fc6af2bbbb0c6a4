public import FoundationEssentials
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportTransport
import SallyportWire

/// One request of a task, modelled on `URLSessionTaskTransactionMetrics`.
public struct SessionTransactionMetrics: Sendable {
  public enum ResourceFetchType: String, Sendable {
    case unknown, networkLoad, serverPush, localCache
  }

  public let method: String
  /// The URL, without its query.
  public let url: String
  public let status: Int?
  public let networkProtocolName: String?
  public let isProxyConnection: Bool
  public let isReusedConnection: Bool
  public let resourceFetchType: ResourceFetchType

  public let fetchStartDate: Date
  public let domainLookupStartDate: Date?
  public let domainLookupEndDate: Date?
  public let connectStartDate: Date?
  public let secureConnectionStartDate: Date?
  public let secureConnectionEndDate: Date?
  public let connectEndDate: Date?
  public let requestStartDate: Date?
  public let requestEndDate: Date?
  public let responseStartDate: Date?
  public let responseEndDate: Date?

  public let countOfRequestHeaderBytesSent: Int
  public let countOfRequestBodyBytesSent: Int
  public let countOfRequestBodyBytesBeforeEncoding: Int
  public let countOfResponseHeaderBytesReceived: Int
  public let countOfResponseBodyBytesReceived: Int
  public let countOfResponseBodyBytesAfterDecoding: Int

  public let localAddress: String?
  public let localPort: UInt16?
  public let remoteAddress: String?
  public let remotePort: UInt16?
  public let negotiatedTLSProtocolVersion: String?
  public let negotiatedTLSCipherSuite: String?

  /// The id of the gateway's own record, if it forwarded the request. `gatewayTimings` then has the seconds that it
  /// spent in `dns`, `connect`, `tls`, `request` and `wait`.
  public let gatewayID: String?
  public let gatewayTimings: [String: TimeInterval]

  init(_ metrics: TransactionMetrics, request: RequestSummary, gatewayFields: HeaderFields?, date: (Instant) -> Date) {
    let dial = metrics.connectionDates
    let counts = metrics.counts
    let connection = metrics.connection
    method = String(request.methodName)
    url = String(request.url)
    status = metrics.status
    networkProtocolName = connection?.networkProtocolName?.rawValue
    isProxyConnection = metrics.isProxyConnection
    isReusedConnection = metrics.isReusedConnection
    resourceFetchType = ResourceFetchType(rawValue: metrics.resourceFetchType.rawValue) ?? .unknown

    fetchStartDate = date(metrics.fetchStartDate)
    domainLookupStartDate = metrics.domainLookupStartDate.map(date)
    domainLookupEndDate = metrics.domainLookupEndDate.map(date)
    connectStartDate = dial.connectStartDate.map(date)
    connectEndDate = dial.connectEndDate.map(date)
    secureConnectionStartDate = dial.secureConnectionStartDate.map(date)
    secureConnectionEndDate = dial.secureConnectionEndDate.map(date)
    requestStartDate = metrics.requestStartDate.map(date)
    requestEndDate = metrics.requestEndDate.map(date)
    responseStartDate = metrics.responseStartDate.map(date)
    responseEndDate = metrics.responseEndDate.map(date)

    countOfRequestHeaderBytesSent = counts.requestHeaderBytesSent
    countOfRequestBodyBytesSent = counts.requestBodyBytesSent
    countOfRequestBodyBytesBeforeEncoding = counts.requestBodyBytesBeforeEncoding
    countOfResponseHeaderBytesReceived = counts.responseHeaderBytesReceived
    countOfResponseBodyBytesReceived = counts.responseBodyBytesReceived
    countOfResponseBodyBytesAfterDecoding = counts.responseBodyBytesAfterDecoding

    localAddress = connection?.local?.address.description
    localPort = connection?.local?.port
    remoteAddress = connection?.remote.address.description
    remotePort = connection?.remote.port
    negotiatedTLSProtocolVersion = connection?.tlsVersion?.description
    negotiatedTLSCipherSuite = connection?.cipherSuite?.name

    gatewayID = gatewayFields?[.id]
    gatewayTimings = (gatewayFields?.members(of: "\(SallyportHeader.timing.name)") ?? []).reduce(into: [:]) {
      timings, member in
      let (phase, duration) = member.halves(at: ";")
      timings[phase] = duration?.parameter.value.flatMap(Double.init).flatMap {
        (0..<1e9).contains($0) ? $0 / 1000 : nil
      }
    }
  }
}
