# Run with: promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: Down, no answer for minutes
    interval: 1m
    input_series:
      - series: up{job="sallyport", instance="a"}
        values: 0x20
    alert_rule_test:
      - alertname: SallyportDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: critical}
            exp_annotations:
              summary: The gateway does not answer scrapes.

  - name: Down, one missed scrape
    interval: 1m
    input_series:
      - series: up{job="sallyport", instance="a"}
        values: 1x19 0
    alert_rule_test:
      - alertname: SallyportDown
        eval_time: 20m
        exp_alerts: []

  - name: ServerFailures, a tenth fail
    interval: 1m
    input_series:
      - series: sallyport_transactions_total{job="sallyport", instance="a", rule="wiki", outcome="ok"}
        values: 0+90x20
      - series: sallyport_transactions_total{job="sallyport", instance="a", rule="wiki", outcome="dns_error"}
        values: 0+10x20
    alert_rule_test:
      - alertname: SallyportServerFailures
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, rule: wiki, severity: warning}
            exp_annotations:
              summary: Over 5% of the transactions for wiki fail at the server.

  - name: ServerFailures, many refusals and few failures
    interval: 1m
    input_series:
      - series: sallyport_transactions_total{job="sallyport", instance="a", rule="wiki", outcome="not_allowed"}
        values: 0+99x20
      - series: sallyport_transactions_total{job="sallyport", instance="a", rule="wiki", outcome="dns_error"}
        values: 0+1x20
    alert_rule_test:
      - alertname: SallyportServerFailures
        eval_time: 20m
        exp_alerts: []

  - name: HandshakeFailures, two bad certificates a second
    interval: 1m
    input_series:
      - series: sallyport_handshake_failures_total{job="sallyport", instance="a", cause="certificate"}
        values: 0+120x20
    alert_rule_test:
      - alertname: SallyportHandshakeFailures
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, cause: certificate, severity: warning}
            exp_annotations:
              summary: More than one handshake a second fails, with the cause certificate.

  - name: HandshakeFailures, health checks and a stray client
    interval: 1m
    input_series:
      - series: sallyport_handshake_failures_total{job="sallyport", instance="a", cause="probe"}
        values: 0+120x20
      - series: sallyport_handshake_failures_total{job="sallyport", instance="a", cause="certificate"}
        values: 0+5x20
    alert_rule_test:
      - alertname: SallyportHandshakeFailures
        eval_time: 20m
        exp_alerts: []

  - name: ConnectionsRefused, a fresh refusal
    interval: 1m
    input_series:
      - series: sallyport_connections_refused_total{job="sallyport", instance="a", cause="connections"}
        values: 0x18 1 1
    alert_rule_test:
      - alertname: SallyportConnectionsRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, cause: connections, severity: critical}
            exp_annotations:
              summary: The limit on connections turns devices away.

  - name: ConnectionsRefused, old refusals
    interval: 1m
    input_series:
      - series: sallyport_connections_refused_total{job="sallyport", instance="a", cause="connections"}
        values: 0 7x19
    alert_rule_test:
      - alertname: SallyportConnectionsRefused
        eval_time: 20m
        exp_alerts: []

  - name: CertificateExpiring, 13 days left
    interval: 1m
    input_series:
      - series: sallyport_certificate_expiry_timestamp_seconds{job="sallyport", instance="a", setting="tls"}
        values: 1123200x20
    alert_rule_test:
      - alertname: SallyportCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, setting: tls, severity: warning}
            exp_annotations:
              summary: A certificate in tls has less than 14 days left.

  - name: CertificateExpiring, 15 days left, and a daily revocation list
    interval: 1m
    input_series:
      - series: sallyport_certificate_expiry_timestamp_seconds{job="sallyport", instance="a", setting="tls"}
        values: 1296000x20
      - series: sallyport_certificate_expiry_timestamp_seconds{job="sallyport", instance="a", setting="clients.crl"}
        values: 86400x20
    alert_rule_test:
      - alertname: SallyportCertificateExpiring
        eval_time: 20m
        exp_alerts: []

  - name: RevocationListExpiring, 5 hours left
    interval: 1m
    input_series:
      - series: sallyport_certificate_expiry_timestamp_seconds{job="sallyport", instance="a", setting="clients.crl"}
        values: 18000x20
    alert_rule_test:
      - alertname: SallyportRevocationListExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, setting: clients.crl, severity: critical}
            exp_annotations:
              summary: A list in clients.crl has less than 6 hours left.

  - name: RevocationListExpiring, 7 hours left
    interval: 1m
    input_series:
      - series: sallyport_certificate_expiry_timestamp_seconds{job="sallyport", instance="a", setting="clients.crl"}
        values: 25200x20
    alert_rule_test:
      - alertname: SallyportRevocationListExpiring
        eval_time: 20m
        exp_alerts: []

  - name: RegistryUnhealthy, a lasting fault
    interval: 1m
    input_series:
      - series: sallyport_registry_healthy{job="sallyport", instance="a"}
        values: 1x17 0x2
    alert_rule_test:
      - alertname: SallyportRegistryUnhealthy
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: critical}
            exp_annotations:
              summary: The registry can't be read or written, so activations, renewals and orders fail.

  - name: RegistryUnhealthy, one failed write
    interval: 1m
    input_series:
      - series: sallyport_registry_healthy{job="sallyport", instance="a"}
        values: 1x18 0 1
    alert_rule_test:
      - alertname: SallyportRegistryUnhealthy
        eval_time: 19m
        exp_alerts: []

  - name: NotificationsRefused, a queue that stays full
    interval: 1m
    input_series:
      - series: sallyport_channel_notifications_total{job="sallyport", instance="a", result="queue_full"}
        values: 0+5x20
    alert_rule_test:
      - alertname: SallyportNotificationsRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, result: queue_full, severity: warning}
            exp_annotations:
              summary: Application servers' push messages are refused as queue_full.

  - name: NotificationsRefused, closed channels and one burst
    interval: 1m
    input_series:
      - series: sallyport_channel_notifications_total{job="sallyport", instance="a", result="invalid_token"}
        values: 0+5x20
      - series: sallyport_channel_notifications_total{job="sallyport", instance="a", result="queue_full"}
        values: 0x17 40x2
    alert_rule_test:
      - alertname: SallyportNotificationsRefused
        eval_time: 20m
        exp_alerts: []

  - name: ReloadFailed, left broken
    interval: 1m
    input_series:
      - series: sallyport_last_reload_successful{job="sallyport", instance="a"}
        values: 1x9 0x10
    alert_rule_test:
      - alertname: SallyportReloadFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: The last reload failed, so an older configuration serves.

  - name: ReloadFailed, mended
    interval: 1m
    input_series:
      - series: sallyport_last_reload_successful{job="sallyport", instance="a"}
        values: 0x17 1x2
    alert_rule_test:
      - alertname: SallyportReloadFailed
        eval_time: 20m
        exp_alerts: []

  - name: ChangedFilesUnused, left broken
    interval: 1m
    input_series:
      - series: sallyport_changed_files_unused{job="sallyport", instance="a", files="certificates"}
        values: 0x9 1x10
    alert_rule_test:
      - alertname: SallyportChangedFilesUnused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, files: certificates, severity: warning}
            exp_annotations:
              summary: The certificates on disk can't be used, so older ones serve.

  - name: ChangedFilesUnused, a slow renewal
    interval: 1m
    input_series:
      - series: sallyport_changed_files_unused{job="sallyport", instance="a", files="certificates"}
        values: 0x17 1x2
    alert_rule_test:
      - alertname: SallyportChangedFilesUnused
        eval_time: 20m
        exp_alerts: []

  - name: UpgradeFailed, a failure
    interval: 1m
    input_series:
      - series: sallyport_upgrade_failures_total{job="sallyport", instance="a"}
        values: 0x9 1x10
    alert_rule_test:
      - alertname: SallyportUpgradeFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: An upgrade failed, so the old binary serves.

  - name: UpgradeFailed, no failure
    interval: 1m
    input_series:
      - series: sallyport_upgrade_failures_total{job="sallyport", instance="a"}
        values: 0x20
    alert_rule_test:
      - alertname: SallyportUpgradeFailed
        eval_time: 20m
        exp_alerts: []

  - name: LoopLag, a tenth are late
    interval: 1m
    input_series:
      - series: sallyport_loop_lag_seconds_bucket{job="sallyport", instance="a", le="0.1"}
        values: 0+90x20
      - series: sallyport_loop_lag_seconds_bucket{job="sallyport", instance="a", le="0.25"}
        values: 0+100x20
      - series: sallyport_loop_lag_seconds_bucket{job="sallyport", instance="a", le="+Inf"}
        values: 0+100x20
    alert_rule_test:
      - alertname: SallyportLoopLag
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: Workers take over 100 ms to get to new events.

  - name: LoopLag, one in a thousand is late
    interval: 1m
    input_series:
      - series: sallyport_loop_lag_seconds_bucket{job="sallyport", instance="a", le="0.1"}
        values: 0+999x20
      - series: sallyport_loop_lag_seconds_bucket{job="sallyport", instance="a", le="0.25"}
        values: 0+1000x20
      - series: sallyport_loop_lag_seconds_bucket{job="sallyport", instance="a", le="+Inf"}
        values: 0+1000x20
    alert_rule_test:
      - alertname: SallyportLoopLag
        eval_time: 20m
        exp_alerts: []

  - name: DescriptorsLow, 90% in use
    interval: 1m
    input_series:
      - series: process_open_fds{job="sallyport", instance="a"}
        values: 900x20
      - series: process_max_fds{job="sallyport", instance="a"}
        values: 1000x20
    alert_rule_test:
      - alertname: SallyportDescriptorsLow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: Over 80% of the descriptors are in use.

  - name: DescriptorsLow, 70% in use
    interval: 1m
    input_series:
      - series: process_open_fds{job="sallyport", instance="a"}
        values: 700x20
      - series: process_max_fds{job="sallyport", instance="a"}
        values: 1000x20
    alert_rule_test:
      - alertname: SallyportDescriptorsLow
        eval_time: 20m
        exp_alerts: []

  - name: LogLinesDropped, a fresh loss
    interval: 1m
    input_series:
      - series: sallyport_log_lines_dropped_total{job="sallyport", instance="a"}
        values: 0x17 40x2
    alert_rule_test:
      - alertname: SallyportLogLinesDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: The transaction log loses records.

  - name: LogLinesDropped, an old loss
    interval: 1m
    input_series:
      - series: sallyport_log_lines_dropped_total{job="sallyport", instance="a"}
        values: 0 40x19
    alert_rule_test:
      - alertname: SallyportLogLinesDropped
        eval_time: 20m
        exp_alerts: []

  - name: AuditLinesDropped, for an hour after a loss
    interval: 1m
    input_series:
      - series: sallyport_audit_lines_dropped_total{job="sallyport", instance="a"}
        values: 0x4 1x80
    alert_rule_test:
      - alertname: SallyportAuditLinesDropped
        eval_time: 50m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: The audit log has lost lines, so make a new backup once it works again.
      - alertname: SallyportAuditLinesDropped
        eval_time: 70m
        exp_alerts: []

  - name: HistoryTasksDropped, for an hour after a loss
    interval: 1m
    input_series:
      - series: sallyport_history_tasks_dropped_total{job="sallyport", instance="a"}
        values: 0x4 1x80
    alert_rule_test:
      - alertname: SallyportHistoryTasksDropped
        eval_time: 50m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: The history could not be saved for too long, so reports will lack some tasks.
      - alertname: SallyportHistoryTasksDropped
        eval_time: 70m
        exp_alerts: []

  - name: ConnectionsCut, quiet at first and then not
    interval: 1m
    input_series:
      - series: sallyport_connections_cut_total{job="sallyport", instance="a", cause="memory"}
        values: 0x17 3x2
    alert_rule_test:
      - alertname: SallyportConnectionsCut
        eval_time: 10m
        exp_alerts: []
      - alertname: SallyportConnectionsCut
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, cause: memory, severity: warning}
            exp_annotations:
              summary: Connections are closed for memory.

  - name: UsersLimited, quiet at first and then not
    interval: 1m
    input_series:
      - series: sallyport_transactions_total{job="sallyport", instance="a", outcome="overloaded"}
        values: 0x10 5+5x9
    alert_rule_test:
      - alertname: SallyportUsersLimited
        eval_time: 10m
        exp_alerts: []
      - alertname: SallyportUsersLimited
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, outcome: overloaded, severity: warning}
            exp_annotations:
              summary: Transactions end as overloaded.

  - name: BuffersFilling, quiet at first and then not
    interval: 1m
    input_series:
      - series: sallyport_buffer_bytes{job="sallyport", instance="a"}
        values: 70x10 90x9
      - series: sallyport_buffer_budget_bytes{job="sallyport", instance="a"}
        values: 100x20
    alert_rule_test:
      - alertname: SallyportBuffersFilling
        eval_time: 10m
        exp_alerts: []
      - alertname: SallyportBuffersFilling
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: Transfers hold over 80% of limits.memory.

  - name: DialsRefused, quiet at first and then not
    interval: 1m
    input_series:
      - series: sallyport_dials_refused_total{job="sallyport", instance="a", cause="user_share"}
        values: 0x17 3x2
    alert_rule_test:
      - alertname: SallyportDialsRefused
        eval_time: 10m
        exp_alerts: []
      - alertname: SallyportDialsRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, cause: user_share, severity: warning}
            exp_annotations:
              summary: Dials get no descriptor, because of user_share.

  - name: ServerFull, quiet at first and then not
    interval: 1m
    input_series:
      - series: sallyport_full_servers{job="sallyport", instance="a"}
        values: 0x10 1x9
      - series: sallyport_learnt_server_limits{job="sallyport", instance="a"}
        values: 0x20
    alert_rule_test:
      - alertname: SallyportServerFull
        eval_time: 10m
        exp_alerts: []
      - alertname: SallyportServerFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: A server has all the connections that it takes.

  - name: WorkersOverloaded, quiet at first and then not
    interval: 1m
    input_series:
      - series: sallyport_waiting_handshakes{job="sallyport", instance="a"}
        values: 0x9 5000 0x4 500x4
      - series: sallyport_waiting_connections{job="sallyport", instance="a"}
        values: 0x20
    alert_rule_test:
      - alertname: SallyportWorkersOverloaded
        eval_time: 10m
        exp_alerts: []
      - alertname: SallyportWorkersOverloaded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: Handshakes or requests keep waiting for their turn.

  - name: DNSAnswersStale, quiet at first and then not
    interval: 1m
    input_series:
      - series: sallyport_dns_stale_answers_total{job="sallyport", instance="a"}
        values: 0x17 3x2
    alert_rule_test:
      - alertname: SallyportDNSAnswersStale
        eval_time: 10m
        exp_alerts: []
      - alertname: SallyportDNSAnswersStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: DNS fails, so expired answers are used.

  - name: ChannelStorageFilling, nearly half
    interval: 1m
    input_series:
      - series: sallyport_channel_storage_used_bytes{job="sallyport", instance="a"}
        values: 45x20
      - series: sallyport_channel_storage_limit_bytes{job="sallyport", instance="a"}
        values: 100x20
    alert_rule_test:
      - alertname: SallyportChannelStorageFilling
        eval_time: 10m
        exp_alerts: []
      - alertname: SallyportChannelStorageFilling
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: Push queues hold over 40% of channels.total_size.

  - name: RegistryReserveInUse, whole and then drawn on
    interval: 1m
    input_series:
      - series: sallyport_registry_reserve_ratio{job="sallyport", instance="a"}
        values: 1x15 0.9x4
    alert_rule_test:
      - alertname: SallyportRegistryReserveInUse
        eval_time: 15m
        exp_alerts: []
      - alertname: SallyportRegistryReserveInUse
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: critical}
            exp_annotations:
              summary: The registry's disk is full, and its reserve is being used.

  - name: ControlQueueRefusing, a flood that lasts
    interval: 1m
    input_series:
      - series: sallyport_control_queue_refusals_total{job="sallyport", instance="a", queue="bodies"}
        values: 0+5x20
    alert_rule_test:
      - alertname: SallyportControlQueueRefusing
        eval_time: 10m
        exp_alerts: []
      - alertname: SallyportControlQueueRefusing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, queue: bodies, severity: warning}
            exp_annotations:
              summary: Somebody is over their share of the queue bodies.

  - name: LogReopenFailed, quiet at first and then not
    interval: 1m
    input_series:
      - series: sallyport_log_reopen_failures_total{job="sallyport", instance="a"}
        values: 0x17 1x2
    alert_rule_test:
      - alertname: SallyportLogReopenFailed
        eval_time: 10m
        exp_alerts: []
      - alertname: SallyportLogReopenFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: warning}
            exp_annotations:
              summary: The transaction log could not be reopened, so lines still go to the old file.

  - name: DirectorySyncFailing, not for one failure but for those that go on
    interval: 1m
    input_series:
      - series: sallyport_last_directory_sync_successful{job="sallyport", instance="a"}
        values: 0x5 1x14 0x20
    alert_rule_test:
      - alertname: SallyportDirectorySyncFailing
        eval_time: 30m
        exp_alerts: []
      - alertname: SallyportDirectorySyncFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: sallyport, instance: a, severity: critical}
            exp_annotations:
              summary: LDAP syncs fail or wait to be confirmed, so leavers stay in.
