public import FoundationEssentials
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportTransport
import SallyportWire

/// One request of a task, modelled on `URLSessionTaskTransactionMetrics`.
///
/// A date is nil for a stage that the request did not reach, or did not need because its connection was open already.
public struct SessionTransactionMetrics: Sendable {
  /// Where a response came from.
  public enum ResourceFetchType: String, Sendable {
    /// The request was never sent, or one of the app's responders answered it.
    case unknown
    /// The request was sent over the network.
    case networkLoad
    /// The server had pushed the response.
    case serverPush
    /// The response was in the HTTP cache. If it had to be revalidated, the next entry is that request.
    case localCache
  }

  /// The request's method, which is `CONNECT` for a stream.
  public let method: String
  /// The URL, without its query.
  public let url: String
  /// The response's status, or the gateway's if that refused the request. It is nil if neither came.
  public let status: Int?
  /// The version of HTTP, as `h2` or `http/1.1`. It is that of the gateway's connection if the request was forwarded.
  public let networkProtocolName: String?
  /// Whether the request went through the gateway, and not directly to the server.
  public let isProxyConnection: Bool
  /// Whether the connection was open before this request.
  public let isReusedConnection: Bool
  /// Where the response came from.
  public let resourceFetchType: ResourceFetchType

  /// When the library began to work on this request.
  public let fetchStartDate: Date
  /// When the lookup began of the gateway's name, or of the server's for a direct connection.
  public let domainLookupStartDate: Date?
  /// When that lookup ended. For a tunnel on an open connection to the gateway, it takes no time.
  public let domainLookupEndDate: Date?
  /// When the TCP connection or the tunnel began to open.
  public let connectStartDate: Date?
  /// When the TLS handshake began: that with the server in a tunnel, and that with the gateway if it forwards.
  public let secureConnectionStartDate: Date?
  /// When that handshake ended.
  public let secureConnectionEndDate: Date?
  /// When the connection was ready, which is after any handshake.
  public let connectEndDate: Date?
  /// When the request's head was passed to the connection.
  public let requestStartDate: Date?
  /// When the last of the request was passed to the connection.
  public let requestEndDate: Date?
  /// When the first byte of the response arrived.
  public let responseStartDate: Date?
  /// When the last byte of the response arrived.
  public let responseEndDate: Date?

  /// The size of the request's head as it was sent, which is compressed in HTTP/2.
  public let countOfRequestHeaderBytesSent: Int
  /// The size of the request's body as it was sent, with the framing of HTTP/1.1's chunks.
  public let countOfRequestBodyBytesSent: Int
  /// The size of the request's body as the app gave it.
  public let countOfRequestBodyBytesBeforeEncoding: Int
  /// The size of the response's head as it arrived, which is compressed in HTTP/2.
  public let countOfResponseHeaderBytesReceived: Int
  /// The size of the response's body as it arrived, before it was decompressed.
  public let countOfResponseBodyBytesReceived: Int
  /// The bytes of the response's body that have been read, after decompression.
  public let countOfResponseBodyBytesAfterDecoding: Int

  /// This machine's IP address on the TCP connection, or nil if there was no connection.
  public let localAddress: String?
  /// This machine's port on the TCP connection.
  public let localPort: UInt16?
  /// The IP address of the TCP connection's peer: the gateway, a local proxy, or the server if it is reached directly.
  public let remoteAddress: String?
  /// The port of that peer.
  public let remotePort: UInt16?
  /// The version of TLS: that with the server in a tunnel, and that with the gateway if it forwards. Nil without TLS.
  public let negotiatedTLSProtocolVersion: String?
  /// The IANA name of that connection's cipher suite, such as `TLS_AES_128_GCM_SHA256`.
  public let negotiatedTLSCipherSuite: String?

  /// The id of the gateway's own record, if it forwarded the request.
  public let gatewayID: String?
  /// The seconds that the gateway spent in `dns`, `connect`, `tls`, `request` and `wait`. It is empty unless the gateway
  /// forwarded the request.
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
