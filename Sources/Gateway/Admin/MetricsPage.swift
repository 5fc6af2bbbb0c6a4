import SallyportMetrics
import SallyportTransport
import SallyportWire

/// `GET /metrics`: every worker's counters, merged.
enum MetricsPage {
  static func serve(_ call: AdminCall, from gateway: Gateway) {
    gateway.ask { worker, reply in
      let tunnels = worker.transactions.members.count { $0.countsAsTunnel && $0.hasResponded }
      reply((worker.recorder.snapshot, tunnels))
    } completion: { (reports: [(counters: Counters, openTunnels: Int)]) in
      let counters = reports.reduce(into: zeros) { $0.add($1.counters) }
      let text = text(counters, openTunnels: reports.reduce(0) { $0 + $1.openTunnels }, gateway.shared)
      call.answer(type: "text/plain; version=0.0.4; charset=utf-8", body: text.utf8Span.span)
    }
  }

  /// A series that starts at zero lets `rate` see its first event.
  private static var zeros: Counters {
    var counters = Counters()
    for cause in HandshakeFailure.Cause.allCases { counters.handshakeFailures[cause.rawValue] = 0 }
    for limit in ConnectionQuota.Limit.allCases { counters.refusedConnections[limit.rawValue] = 0 }
    return counters
  }

  private static func text(_ counters: Counters, openTunnels: Int, _ shared: Shared) -> String {
    var page = PrometheusText()
    page.add(rules: counters.rules)
    page.add(.gauge, "sallyport_open_tunnels", help: "Tunnels that are open.", value: openTunnels)
    page.add(
      .gauge, "sallyport_open_connections", help: "Connections from devices.", value: shared.connectionQuota.openCount)
    page.add(
      .counter, "sallyport_handshake_failures_total", help: "Failed TLS handshakes with devices.", label: "cause",
      values: counters.handshakeFailures)
    page.add(
      .counter, "sallyport_connections_refused_total", help: "Connections from devices that a limit turned away.",
      label: "cause", values: counters.refusedConnections)
    page.add(
      .counter, "sallyport_log_lines_dropped_total", help: "Records that the log's destination could not take.",
      value: shared.transactionLog?.droppedLines ?? 0)
    let pushes = shared.pushStore.statistics
    page.add(.counter, "sallyport_pushes_received_total", help: "Pushes that servers promised.", value: pushes.received)
    page.add(
      .counter, "sallyport_pushes_relayed_total", help: "Pushes passed on to a device in full.", value: pushes.relayed)
    page.add(
      .counter, "sallyport_pushes_used_total", help: "Stored pushes that answered a request.", value: pushes.used)
    page.add(
      .counter, "sallyport_pushes_wasted_total", help: "Pushes refused, cancelled or never used.", value: pushes.wasted)
    page.add(.gauge, "sallyport_push_store_bytes", help: "Memory that stored pushes take.", value: pushes.storedBytes)
    return page.text
  }
}
