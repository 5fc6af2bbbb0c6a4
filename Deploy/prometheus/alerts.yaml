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
        expr: rate(sallyport_channel_notifications_total{result=~"queue_full|too_large|unavailable"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Application servers' push messages are refused as {{ $labels.result }}.

      - alert: SallyportReloadFailed
        expr: sallyport_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last reload failed, so an older configuration serves.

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
