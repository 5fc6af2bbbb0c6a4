import SallyportMetrics

/// The counters of this process's push channels.
struct ChannelStatistics {
  /// The result of an application server's attempt to post a message.
  enum NotifyResult: String, CaseIterable {
    case accepted, unavailable
    case invalidToken = "invalid_token"
    case queueFull = "queue_full"
    case storageFull = "storage_full"
    case tooLarge = "too_large"
  }

  var notifications: [NotifyResult: Int] = [:]
  var pings: [String: Int] = Dictionary(
    uniqueKeysWithValues: (["ok"] + Ping.Failure.allCases.map { "\($0.rawValue)" }).map { ($0, 0) })
  var commits = 0
  var delivered = 0
  var acknowledged = 0
  var expired = 0
  var streams = 0
  /// The bytes that count against the bound on all queues.
  var storageUsed = 0
  /// The totals over the whole registry, as last counted.
  var totals: (channels: Int, messages: Int, bytes: Int) = (0, 0, 0)
}

extension PrometheusText {
  mutating func add(_ channels: ChannelStatistics) {
    add(.gauge, "sallyport_channels", help: "Push channels in the registry.", value: channels.totals.channels)
    add(
      .gauge, "sallyport_channel_queued_messages", help: "Messages that wait for a device.",
      value: channels.totals.messages)
    add(.gauge, "sallyport_channel_queued_bytes", help: "The size of their payloads.", value: channels.totals.bytes)
    add(.gauge, "sallyport_channel_streams", help: "Event streams that devices have open.", value: channels.streams)
    add(
      .counter, "sallyport_channel_notifications_total", help: "Messages that servers posted.", label: "result",
      values: ChannelStatistics.NotifyResult.allCases.reduce(into: [:]) {
        $0[$1.rawValue] = channels.notifications[$1] ?? 0
      })
    add(
      .counter, "sallyport_channel_messages_total", help: "What became of messages.", label: "event",
      values: ["sent": channels.delivered, "acknowledged": channels.acknowledged, "expired": channels.expired])
    add(
      .counter, "sallyport_channel_pings_total", help: "Pings of application servers.", label: "result",
      values: channels.pings)
    add(
      .counter, "sallyport_channel_commits_total", help: "Transactions that wrote to channels.", value: channels.commits
    )
  }
}
