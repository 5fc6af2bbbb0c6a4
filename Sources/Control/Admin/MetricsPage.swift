import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportProxy
import SallyportTransport
import SallyportWire

/// `GET /metrics`: every worker's counters, merged.
enum MetricsPage {
  static func serve(_ request: LocalRequest, from gateway: any RunningGateway) {
    gateway.workers.query { worker in
      (
        counters: worker.recorder.allCounters, tunnels: worker.openTunnelCount, idle: worker.upstreams.pool.idleCount,
        handshakes: worker.waitingHandshakeCount, readers: worker.loop.requestIntake.waitingCount,
        datagrams: worker.datagrams
      )
    } completion: { reports in
      var page = PrometheusText()
      page.add(reports.reduce(into: zeros) { $0.add($1.counters) })
      page.add(
        .gauge, "sallyport_open_tunnels", help: "Tunnels that are open.", value: reports.map(\.tunnels).reduce(0, +))
      page.add(
        .gauge, "sallyport_open_connections", help: "Connections from devices.",
        value: gateway.shared.connectionQuota.openCount)
      page.add(
        .gauge, "sallyport_idle_server_connections", help: "Pooled connections without a request.",
        value: reports.map(\.idle).reduce(0, +))
      page.add(
        .gauge, "sallyport_waiting_handshakes", help: "TLS handshakes with devices that wait for their turn.",
        value: reports.map(\.handshakes).reduce(0, +))
      page.add(
        .gauge, "sallyport_waiting_connections", help: "Connections whose next request waits to be read.",
        value: reports.map(\.readers).reduce(0, +))
      page.add(reports.reduce(into: DatagramCounts()) { $0.add($1.datagrams) })
      page.addBudgets(of: gateway)
      page.add(gateway.shared.pushStore.statistics)
      if let tickets = gateway.snapshot.tickets { page.add(tickets) }
      if let channelWriter = gateway.control.channelWriter { page.add(channelWriter.statistics.withLock { $0 }) }
      page.addBounds(of: gateway.control, under: gateway.snapshot.configuration.channels)
      page.addOperation(of: gateway)
      gateway.control.syncScheduler?.addMetrics(to: &page)
      page.addProcess(
        startedAt: gateway.startedAt, descriptorLimit: gateway.shared.connectionGovernor.descriptors.processLimit())
      let text = page.text
      request.respond(type: "text/plain; version=0.0.4; charset=utf-8", body: text.utf8Span.span)
    }
  }

  /// Counters with every known label at zero. A metric that starts at zero lets `rate` see its first event.
  private static var zeros: Counters {
    var counters = Counters()
    counters.handshakes = ["new": 0, "resumed": 0]
    for cause in HandshakeFailure.Cause.allCases { counters.handshakeFailures[cause.rawValue] = 0 }
    for limit in ConnectionQuota.Limit.allCases { counters.refusedConnections[limit.rawValue] = 0 }
    for abuse in AbuseReason.allCases where abuse != .promises { counters.cutConnections[abuse.rawValue] = 0 }
    return counters
  }
}

extension PrometheusText {
  fileprivate mutating func add(_ counters: Counters) {
    add(rules: counters.rules)
    add(
      .counter, "sallyport_handshakes_total", help: "Completed TLS handshakes with devices.", label: "session",
      values: counters.handshakes)
    add(
      .counter, "sallyport_handshake_failures_total", help: "Failed TLS handshakes with devices.", label: "cause",
      values: counters.handshakeFailures)
    add(
      .counter, "sallyport_connections_refused_total", help: "Connections from devices that a limit turned away.",
      label: "cause", values: counters.refusedConnections)
    add(
      .counter, "sallyport_connections_cut_total", help: "Connections from devices that were ended for abuse.",
      label: "cause", values: counters.cutConnections)
    add(
      "sallyport_loop_lag_seconds", help: "How long a worker took to get to a new event.", histogram: counters.loopLag)
  }

  fileprivate mutating func addBudgets(of gateway: any RunningGateway) {
    let shared = gateway.shared
    add(.gauge, "sallyport_buffer_bytes", help: "Memory that transfers hold.", value: shared.memory.usedBytes)
    add(
      .gauge, "sallyport_buffer_budget_bytes", help: "The most that they may hold.",
      value: shared.memory.bytes(under: gateway.snapshot.configuration.limits))
    let servers = shared.connectionGovernor.servers.statistics
    add(
      .gauge, "sallyport_server_connections", help: "Connections to servers, open or being dialled.",
      value: servers.connections)
    add(.gauge, "sallyport_full_servers", help: "Servers at whose limit a dial waits.", value: servers.full)
    add(
      .gauge, "sallyport_learnt_server_limits", help: "Servers that have a limit because they refused connections.",
      value: servers.learnt)
    add(
      .counter, "sallyport_dials_refused_total", help: "Connections to servers that were given no descriptor.",
      label: "cause", values: shared.connectionGovernor.refusedDials)
    add(
      .counter, "sallyport_dns_stale_answers_total",
      help: "Lookups that an earlier answer served, since DNS gave none.",
      value: shared.lastDNSAnswers.useCount)
  }

  fileprivate mutating func add(_ pushes: PushStore.Statistics) {
    add(.counter, "sallyport_pushes_received_total", help: "Pushes that servers promised.", value: pushes.received)
    add(
      .counter, "sallyport_pushes_relayed_total", help: "Pushes passed on to a device in full.", value: pushes.relayed)
    add(
      .counter, "sallyport_pushes_used_total", help: "Stored pushes that answered a request.", value: pushes.used)
    add(
      .counter, "sallyport_pushes_wasted_total", help: "Pushes refused, cancelled or never used.", value: pushes.wasted)
    add(.gauge, "sallyport_push_store_bytes", help: "Memory that stored pushes take.", value: pushes.storedBytes)
  }

  fileprivate mutating func add(_ tickets: TicketCache) {
    let statistics = tickets.delegation.statistics.withLock { $0 }
    add(
      .counter, "sallyport_kerberos_ticket_requests_total", help: "Tickets that the KDC was asked for.",
      label: "result", values: statistics.requests)
    add(
      .counter, "sallyport_kerberos_cache_hits_total", help: "Attempts that found a ticket or a refusal in the cache.",
      value: statistics.cacheHits)
    add(.gauge, "sallyport_kerberos_cache_entries", help: "Tickets and refusals in the cache.", value: tickets.count)
  }

  fileprivate mutating func addOperation(of gateway: any RunningGateway) {
    let reloads = gateway.reloads
    add(.gauge, "sallyport_build_info", help: "The running version.", label: "version", values: [gateway.version: 1])
    add(.counter, "sallyport_reloads_total", help: "Reloads.", label: "result", values: reloads.counts)
    add(
      .gauge, "sallyport_last_reload_successful", help: "0 while an older configuration serves in place of the file's.",
      value: reloads.failure == nil ? 1 : 0)
    add(
      .gauge, "sallyport_configuration_loaded_timestamp_seconds", help: "When the serving configuration was read.",
      value: Int(Timestamp(reloads.loadedAt).unixTime))
    let groups = WatchedFiles.allCases.map { ($0.rawValue, reloads.unusedFiles[$0] == nil ? 0 : 1) }
    add(
      .gauge, "sallyport_changed_files_unused", help: "1 while files that have changed on disk can't be used.",
      label: "files", values: Dictionary(uniqueKeysWithValues: groups))
    add(.counter, "sallyport_upgrade_failures_total", help: "Upgrades that failed.", value: gateway.failedUpgrades)
    add(
      .gauge, "sallyport_certificate_expiry_timestamp_seconds", help: "The earliest expiry among a setting's files.",
      label: "setting", values: gateway.snapshot.configuration.expiries)
    if let registryWriter = gateway.control.registryWriter {
      add(
        .gauge, "sallyport_registry_devices", help: "Devices in the registry.",
        value: gateway.control.registryCache.deviceCount
      )
      add(
        .gauge, "sallyport_registry_healthy", help: "0 while the registry can't be read or written.",
        value: registryWriter.health.isHealthy ? 1 : 0)
    }
    add(
      .counter, "sallyport_log_lines_dropped_total", help: "Records that the log's destination could not take.",
      value: gateway.droppedLogLines)
    add(
      .counter, "sallyport_audit_lines_dropped_total", help: "Lines that the audit log's destination could not take.",
      value: gateway.droppedAuditLines)
    add(
      .counter, "sallyport_log_reopen_failures_total", help: "Attempts to reopen the log that failed or timed out.",
      value: reloads.failedLogReopenings)
  }
}

extension Configuration {
  /// The earliest expiry among the certificates or revocation lists of each setting, in seconds since 1970.
  fileprivate var expiries: [String: Int] {
    let certificates: [String: [Certificate]] = [
      "tls": credential.chain, "admin.tls": admin?.credential?.chain ?? [], "clients.ca": clientAuthorities,
      "registry.ca": registry?.authority.chain ?? [], "registry.previous_ca": registry?.previousAuthorities ?? [],
      "registry.gateway_ca": registry?.gatewayCertificates ?? [], "backend.tls": backend?.credential?.chain ?? [],
      "backend.clients.ca": backend?.authorities ?? [],
      "upstream.ca": serverTrust.certificates, "servers.client_certificate": serverCredentials.values.flatMap(\.chain),
      "termination.ca": terminationAuthority?.chain ?? [], "registry.scep": registry?.scepCredential?.chain ?? [],
      "servers.terminate": terminationCredentials.values.flatMap(\.chain),
    ]
    var expiries = certificates.compactMapValues { $0.map(\.expiry).min() }
    expiries["clients.crl"] = revocations.expiries.min()
    return expiries
  }
}
