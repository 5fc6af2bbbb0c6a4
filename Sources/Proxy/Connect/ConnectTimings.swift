import SallyportMetrics
import SallyportTransport
import SallyportWire

/// When one attempt to reach a server passed each stage. The record shows these, and nothing is decided by them.
struct ConnectTimings {
  var lookupStart: Instant?
  var connectionDates = ConnectionDates()
  /// The connection, from the moment that TCP has connected.
  var connection: ConnectionDetails?
  private var lookupEnd: Instant?
  private var lookupProtocol: TransactionMetrics.DomainResolutionProtocol = .unknown

  mutating func noteLookupEnd(source: Resolution.Source) {
    lookupEnd = .now
    lookupProtocol =
      switch source {
      case .udp: .udp
      case .tcp: .tcp
      case .literal, .hosts: .unknown
      }
  }

  func write(to metrics: inout TransactionMetrics) {
    metrics.domainLookupStartDate = lookupStart
    metrics.domainLookupEndDate = lookupEnd
    metrics.domainResolutionProtocol = lookupProtocol
    metrics.connectionDates = connectionDates
    metrics.connection = connection
  }
}
