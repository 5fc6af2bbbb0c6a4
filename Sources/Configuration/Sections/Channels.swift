package import SallyportWire

extension Configuration {
  /// The `channels` section, for push channels. Durations of type `Int` are in seconds.
  package struct Channels: Sendable {
    /// The host that devices are told to pass to their servers, if it isn't the backend listener's own address.
    package let host: String?
    package let payloadSize: Int
    package let queueLength: Int
    package let queueSize: Int
    /// The bound on all queues together.
    package let totalSize: Int
    package let messageAge: Int
    package let perDevice: Int
    package let pingInterval: Int
    package let pingTimeout: Interval
  }
}

extension Configuration.Channels {
  init(setting: Setting) throws(Diagnostic) {
    let section = try setting.section(keys: [
      "host", "payload_size", "queue_length", "queue_size", "total_size", "message_age", "per_device",
      "ping_interval", "ping_timeout",
    ])
    host = try section["host"].map { setting throws(Diagnostic) in
      guard Endpoint(try setting.text(), defaultPort: 1) != nil else {
        throw setting.invalid("a host", fix: "write a name or an address, with or without a port")
      }
      return try setting.text()
    }
    payloadSize = try section["payload_size"]?.integer(in: 1...(8 << 20), units: .bytes) ?? 256 << 10
    queueLength = try section["queue_length"]?.integer(in: 1...10_000_000) ?? 10000
    queueSize = try section["queue_size"]?.integer(in: payloadSize...(64 << 30), units: .bytes) ?? 64 << 20
    // One user gets half, which must hold the largest message. By default it holds two full queues or more.
    totalSize =
      try section["total_size"]?.integer(in: max(4 * payloadSize, 4 << 10)...(1 << 50), units: .bytes)
      ?? max(16 << 30, 4 * queueSize)
    messageAge = try section["message_age"]?.seconds() ?? 7 * 86400
    perDevice = try section["per_device"]?.integer(in: 1...100_000) ?? 64
    pingInterval = try section["ping_interval"]?.seconds() ?? 300
    pingTimeout = try section["ping_timeout"]?.interval(allowingZero: false) ?? .seconds(30)
  }
}
