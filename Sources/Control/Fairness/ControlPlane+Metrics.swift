import SallyportConfiguration
import SallyportMetrics
import SallyportTransport

extension PrometheusText {
  /// Adds the series for the control plane's bounds: its shared queues, the push channels' storage and the disk
  /// reserve.
  mutating func addBounds(of control: ControlPlane, under settings: Configuration.Channels) {
    let shares: [String: RequesterShares?] = [
      "bodies": LocalRequest.bodyShare, "watches": control.watchShare, "registry_jobs": control.registryWriter?.share,
      "channel_writes": control.channelWriter?.share, "unread_events": control.channelWriter?.dispatcher.unreadShare,
      "pings": control.pingShare, "scep_messages": control.scepThread.share,
    ]
    let statistics = shares.compactMapValues { $0?.statistics }
    add(
      .gauge, "sallyport_control_queue_usage", help: "What a shared queue holds, in its own unit.", label: "queue",
      values: statistics.mapValues(\.used))
    add(
      .counter, "sallyport_control_queue_refusals_total", help: "Work that was over its requester's share of a queue.",
      label: "queue", values: statistics.mapValues(\.refusals))
    if let dropped = control.historyWriter?.droppedTasks {
      add(
        .counter, "sallyport_history_tasks_dropped_total", help: "Tasks for which the unsaved history had no room.",
        value: dropped)
    }
    guard let channelWriter = control.channelWriter else { return }
    add(
      .gauge, "sallyport_channel_storage_used_bytes", help: "What counts against channels.total_size.",
      value: channelWriter.statistics.withLock { $0.storageUsed })
    add(.gauge, "sallyport_channel_storage_limit_bytes", help: "channels.total_size.", value: settings.totalSize)
    if let held = channelWriter.registryWriter.health.reserveHeld {
      add(.gauge, "sallyport_registry_reserve_ratio", help: "How much of the disk reserve is held.", value: held)
    }
  }
}
