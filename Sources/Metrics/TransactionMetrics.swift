package import SallyportWire

/// One attempt to reach a server, modelled on Apple's URLSessionTaskTransactionMetrics.
package struct TransactionMetrics: Sendable {
  package enum ResourceFetchType: String, Sendable {
    case unknown, networkLoad, serverPush, localCache
  }

  package enum DomainResolutionProtocol: String, Sendable {
    case unknown, udp, tcp
  }

  package var status: Int?
  package var resourceFetchType: ResourceFetchType = .unknown
  package var isReusedConnection = false
  package var isProxyConnection = false
  package var domainResolutionProtocol: DomainResolutionProtocol = .unknown
  package var connection: ConnectionDetails?

  package let fetchStartDate: Instant
  package var domainLookupStartDate: Instant?
  package var domainLookupEndDate: Instant?
  package var connectionDates = ConnectionDates()
  package var requestStartDate: Instant?
  package var requestEndDate: Instant?
  package var responseStartDate: Instant?
  package var responseEndDate: Instant?

  package var counts = ByteCounts()

  package init(fetchStartDate: Instant) {
    self.fetchStartDate = fetchStartDate
  }

  /// Marks the connection as reused, and clears the lookup and dial, which don't belong to this attempt.
  package mutating func markReused() {
    isReusedConnection = true
    domainLookupStartDate = nil
    domainLookupEndDate = nil
    domainResolutionProtocol = .unknown
    connectionDates = ConnectionDates()
  }
}

/// The times at which a new connection passed each stage. A stage that failed has its start, and nothing after it.
package struct ConnectionDates: Sendable {
  package var connectStartDate: Instant?
  package var secureConnectionStartDate: Instant?
  package var secureConnectionEndDate: Instant?
  /// The time at which the connection was ready, which is after any TLS handshake.
  package var connectEndDate: Instant?

  package init() {}
}

/// The addresses and negotiated protocols of a connection.
package struct ConnectionDetails: Sendable {
  package let local: SocketAddress?
  package let remote: SocketAddress
  package var networkProtocolName: HTTPProtocol?
  package var tlsVersion: TLSVersion?
  package var cipherSuite: CipherSuite?

  package init(local: SocketAddress?, remote: SocketAddress) {
    self.local = local
    self.remote = remote
  }
}

/// The bytes that one attempt sent and received.
package struct ByteCounts: Sendable {
  package var requestHeaderBytesSent = 0
  /// The request body's size with its framing.
  package var requestBodyBytesSent = 0
  package var requestBodyBytesBeforeEncoding = 0
  package var responseHeaderBytesReceived = 0
  /// The response body's size with its framing.
  package var responseBodyBytesReceived = 0
  package var responseBodyBytesAfterDecoding = 0

  package init() {}
}
