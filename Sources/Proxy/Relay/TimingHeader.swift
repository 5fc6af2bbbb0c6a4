import SallyportMetrics
import SallyportWire

extension TransactionMetrics {
  /// The phases up to the response's first byte, in the syntax of `Server-Timing`.
  var timingHeader: String {
    let dial = connectionDates
    let phases: [(name: String, start: Instant?, end: Instant?)] = [
      ("dns", domainLookupStartDate, domainLookupEndDate),
      ("connect", dial.connectStartDate, dial.secureConnectionStartDate ?? dial.connectEndDate),
      ("tls", dial.secureConnectionStartDate, dial.secureConnectionEndDate),
      ("request", requestStartDate, requestEndDate), ("wait", requestEndDate, responseStartDate),
    ]
    return phases.compactMap { name, start, end in
      guard let start, let end, start <= end else { return nil }
      return "\(name);dur=\(Double((end - start).nanoseconds / 1000) / 1000)"
    }.joined(separator: ", ")
  }
}
