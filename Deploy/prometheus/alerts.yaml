groups:
  - name: sallyport
    rules:
      - alert: SallyportDown
        expr: up{job="sallyport"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The gateway does not answer scrapes.

      - alert: SallyportServerFailures
        expr: |
          sum by (job, instance, rule) (rate(sallyport_transactions_total{
            outcome=~"dns_.*|connection_.*|destination_ip_unroutable|parent_refused|tls_.*|http_.*|sign_on_failed|kerberos_unavailable"}[5m]))
          / sum by (job, instance, rule) (rate(sallyport_transactions_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the transactions for {{ $labels.rule }} fail at the server.

      - alert: SallyportHandshakeFailures
        expr: sum by (job, instance, cause) (rate(sallyport_handshake_failures_total{cause!="probe"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one handshake a second fails, with the cause {{ $labels.cause }}.

      - alert: SallyportConnectionsRefused
        expr: increase(sallyport_connections_refused_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The limit on {{ $labels.cause }} turns devices away.

      - alert: SallyportConnectionsCut
        expr: increase(sallyport_connections_cut_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Connections are closed for {{ $labels.cause }}.

      - alert: SallyportUsersLimited
        expr: sum by (job, instance, outcome) (rate(sallyport_transactions_total{outcome=~"overloaded|rate_limited"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Transactions end as {{ $labels.outcome }}.

      - alert: SallyportBuffersFilling
        expr: sallyport_buffer_bytes / sallyport_buffer_budget_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Transfers hold over 80% of limits.memory.

      - alert: SallyportDialsRefused
        expr: increase(sallyport_dials_refused_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Dials get no descriptor, because of {{ $labels.cause }}.

      - alert: SallyportServerFull
        expr: sallyport_full_servers + sallyport_learnt_server_limits > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A server has all the connections that it takes.

      - alert: SallyportWorkersOverloaded
        expr: sallyport_waiting_handshakes + sallyport_waiting_connections > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Handshakes or requests keep waiting for their turn.

      - alert: SallyportDNSAnswersStale
        expr: increase(sallyport_dns_stale_answers_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: DNS fails, so expired answers are used.

      - alert: SallyportCertificateExpiring
        expr: sallyport_certificate_expiry_timestamp_seconds{setting!="clients.crl"} - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: A certificate in {{ $labels.setting }} has less than 14 days left.

      - alert: SallyportRevocationListExpiring
        expr: sallyport_certificate_expiry_timestamp_seconds{setting="clients.crl"} - time() < 6 * 3600
        labels: {severity: critical}
        annotations:
          summary: A list in clients.crl has less than 6 hours left.

      - alert: SallyportRegistryUnhealthy
        expr: sallyport_registry_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The registry can't be read or written, so activations, renewals and orders fail.

      - alert: SallyportNotificationsRefused
        expr: rate(sallyport_channel_notifications_total{result=~"queue_full|storage_full|too_large|unavailable"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Application servers' push messages are refused as {{ $labels.result }}.

      - alert: SallyportChannelStorageFilling
        expr: sallyport_channel_storage_used_bytes / sallyport_channel_storage_limit_bytes > 0.4
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Push queues hold over 40% of channels.total_size.

      - alert: SallyportRegistryReserveInUse
        expr: sallyport_registry_reserve_ratio < 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The registry's disk is full, and its reserve is being used.

      - alert: SallyportControlQueueRefusing
        expr: rate(sallyport_control_queue_refusals_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Somebody is over their share of the queue {{ $labels.queue }}.

      - alert: SallyportDirectorySyncFailing
        expr: sallyport_last_directory_sync_successful == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: LDAP syncs fail or wait to be confirmed, so leavers stay in.

      - alert: SallyportReloadFailed
        expr: sallyport_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last reload failed, so an older configuration serves.

      - alert: SallyportChangedFilesUnused
        expr: sallyport_changed_files_unused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.files }} on disk can't be used, so older ones serve.

      - alert: SallyportUpgradeFailed
        expr: increase(sallyport_upgrade_failures_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: An upgrade failed, so the old binary serves.

      - alert: SallyportLoopLag
        expr: histogram_quantile(0.99, rate(sallyport_loop_lag_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workers take over 100 ms to get to new events.

      - alert: SallyportDescriptorsLow
        expr: process_open_fds{job="sallyport"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 80% of the descriptors are in use.

      - alert: SallyportLogLinesDropped
        expr: increase(sallyport_log_lines_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The transaction log loses records.

      - alert: SallyportAuditLinesDropped
        expr: increase(sallyport_audit_lines_dropped_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The audit log has lost lines, so make a new backup once it works again.

      - alert: SallyportHistoryTasksDropped
        expr: increase(sallyport_history_tasks_dropped_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The history could not be saved for too long, so reports will lack some tasks.

      - alert: SallyportLogReopenFailed
        expr: increase(sallyport_log_reopen_failures_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The transaction log could not be reopened, so lines still go to the old file.
