import SallyportWire

/// A page in Prometheus's text format.
package struct PrometheusText {
  package enum Kind: String {
    case counter, gauge, histogram
  }

  package private(set) var text = ""

  package init() {}

  package mutating func add(_ kind: Kind, _ name: String, help: String, value: some CustomStringConvertible) {
    declare(kind, name, help: help)
    sample(name, [], value)
  }

  package mutating func add(_ kind: Kind, _ name: String, help: String, label: String, values: [String: Int]) {
    declare(kind, name, help: help)
    for (key, value) in values.sorted(by: { $0.key < $1.key }) { sample(name, [(label, key)], value) }
  }

  package mutating func add(_ name: String, help: String, histogram: Histogram) {
    declare(.histogram, name, help: help)
    samples(name, [], histogram)
  }

  package mutating func add(rules: [String: RuleStatistics]) {
    let rules = rules.sorted { $0.key < $1.key }
    let total = "sallyport_transactions_total"
    declare(.counter, total, help: "Finished requests, tunnels, pushes and UDP flows.")
    for (rule, statistics) in rules {
      for count in statistics.counts {
        sample(
          total, [("kind", count.kind.rawValue), ("rule", rule), ("outcome", count.outcome.rawValue)], count.value)
      }
    }
    let wouldDeny = "sallyport_would_deny_total"
    declare(.counter, wouldDeny, help: "Transactions that passed only because their rule is not enforced.")
    for (rule, statistics) in rules where statistics.wouldDenyCount > 0 {
      sample(wouldDeny, [("rule", rule)], statistics.wouldDenyCount)
    }
    let uses = "sallyport_server_connection_uses_total"
    declare(.counter, uses, help: "Attempts that reached a server, on a new connection or a pooled one.")
    for (rule, statistics) in rules {
      sample(uses, [("rule", rule), ("connection", "new")], statistics.newConnectionCount)
      sample(uses, [("rule", rule), ("connection", "reused")], statistics.reusedConnectionCount)
    }
    let versions = "sallyport_server_tls_total"
    declare(.counter, versions, help: "Finished attempts by the TLS version that the server chose.")
    for (rule, statistics) in rules {
      for version in TLSVersion.allCases where statistics.versionCounts[version.rank] > 0 {
        sample(versions, [("rule", rule), ("version", version.description)], statistics.versionCounts[version.rank])
      }
    }
    let handshakes = "sallyport_tunnel_handshake_seconds"
    declare(.histogram, handshakes, help: "Time from the ClientHello to the ServerHello in finished tunnels.")
    for (rule, statistics) in rules { samples(handshakes, [("rule", rule)], statistics.tunnelHandshakes) }
    let duration = "sallyport_phase_duration_seconds"
    declare(.histogram, duration, help: "Time that finished transactions spent in each phase.")
    for (rule, statistics) in rules {
      for phase in RuleStatistics.Phase.allCases {
        samples(duration, [("rule", rule), ("phase", "\(phase)")], statistics.durations[phase.rawValue])
      }
    }
  }

  package mutating func add(_ datagrams: DatagramCounts) {
    add(
      .counter, "sallyport_udp_datagrams_total", help: "Datagrams that UDP flows have passed on.", label: "to",
      values: ["server": datagrams.sent, "device": datagrams.received])
    add(
      .counter, "sallyport_udp_datagrams_dropped_total", help: "Datagrams that UDP flows have dropped.", label: "to",
      values: ["server": datagrams.droppedToServer, "device": datagrams.droppedToDevice])
  }

  private mutating func samples(_ name: String, _ labels: [(String, String)], _ histogram: Histogram) {
    var count = 0
    for index in histogram.counts.indices {
      count += histogram.counts[index]
      let bound = index < Histogram.bounds.count ? Self.seconds(Histogram.bounds[index]) : "+Inf"
      sample(name + "_bucket", labels + [("le", bound)], count)
    }
    sample(name + "_sum", labels, Self.seconds(histogram.sumInMicroseconds))
    sample(name + "_count", labels, count)
  }

  private mutating func declare(_ kind: Kind, _ name: String, help: String) {
    text += "# HELP \(name) \(help)\n# TYPE \(name) \(kind.rawValue)\n"
  }

  /// Appends one sample. Label values are normalised hosts or our own words, so none needs escaping.
  private mutating func sample(_ name: String, _ labels: [(String, String)], _ value: some CustomStringConvertible) {
    let list = labels.map { "\($0)=\"\($1)\"" }.joined(separator: ",")
    text += list.isEmpty ? "\(name) \(value)\n" : "\(name){\(list)} \(value)\n"
  }

  private static func seconds(_ microseconds: Int) -> String {
    microseconds % 1_000_000 == 0 ? "\(microseconds / 1_000_000)" : "\(Double(microseconds) / 1e6)"
  }
}
