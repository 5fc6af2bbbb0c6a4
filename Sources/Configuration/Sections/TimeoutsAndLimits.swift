import SallyportPolicy
import SallyportWire

extension Timeouts {
  init(setting: Setting) throws(Diagnostic) {
    let fields: KeyValuePairs<String, WritableKeyPath<Timeouts, Interval>> = [
      "handshake": \.handshake, "head": \.head, "keep_alive": \.keepAlive, "dns": \.dns, "connect": \.connect,
      "response": \.response, "idle": \.idle, "pool": \.pool, "push": \.push, "set_aside": \.setAside,
      "drain": \.drain, "resumption": \.resumption,
    ]
    let section = try setting.section(keys: fields.map(\.key))
    self.init()
    for (key, field) in fields {
      if let value = section[key] { self[keyPath: field] = try value.interval(allowingZero: field == \.drain) }
    }
  }
}

extension Limits {
  private typealias Field = (path: WritableKeyPath<Limits, Int>, range: ClosedRange<Int>, units: Units)

  init(setting: Setting) throws(Diagnostic) {
    let fields: KeyValuePairs<String, Field> = [
      "head_size": (\.headSize, (1 << 10)...(1 << 20), .bytes),
      "streams": (\.streams, 1...100_000, .count),
      "connections": (\.connections, 1...10_000_000, .count),
      "connections_per_address": (\.connectionsPerAddress, 1...10_000_000, .count),
      "unauthenticated": (\.unauthenticated, 1...10_000_000, .count),
      "unauthenticated_per_address": (\.unauthenticatedPerAddress, 1...10_000_000, .count),
      "handshakes_per_address": (\.handshakesPerAddress, 1...1_000_000_000, .count),
      "refusals_per_address": (\.refusalsPerAddress, 1...1_000_000_000, .count),
      "stalled_per_identity": (\.stalledPerIdentity, 1...10_000_000, .count),
      "idle_server_connections": (\.idleServerConnections, 0...1_000_000, .count),
      "log_buffer": (\.logBuffer, (4 << 10)...(1 << 30), .bytes),
      "recent_transactions": (\.recentTransactions, 1...1_000_000, .count),
      "push_store": (\.pushStore, 0...(64 << 30), .bytes),
      "push_size": (\.pushSize, (1 << 10)...(1 << 30), .bytes),
      "failed_activations": (\.failedActivations, 1...1_000_000, .count),
      "tunnels_per_identity": (\.tunnelsPerIdentity, 1...10_000_000, .count),
    ]
    let section = try setting.section(
      keys: fields.map(\.key) + ["memory", "request_rate_per_identity", "bandwidth_per_identity"])
    self.init()
    for (key, field) in fields {
      if let value = section[key] { self[keyPath: field.path] = try value.integer(in: field.range, units: field.units) }
    }
    memory = try section["memory"]?.integer(in: (1 << 20)...(1 << 40), units: .bytes)
    requestRatePerIdentity = try section["request_rate_per_identity"]?.rate(in: 1...10_000_000, units: .count)
    bandwidthPerIdentity = try section["bandwidth_per_identity"]?.rate(in: (1 << 10)...(8 << 30), units: .bytes)
  }
}
