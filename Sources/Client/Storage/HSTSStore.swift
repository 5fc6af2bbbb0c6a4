import SallyportSecureStore
import SallyportWire

/// The hosts that have asked to be reached over TLS only (HSTS, RFC 6797).
struct HSTSStore: Sendable {
  private struct Policy: Codable, Equatable {
    let expiry: Int
    let includesSubdomains: Bool
  }

  private let records: KeyValueStore<Policy>
  private let clock: any ClientClock

  init(in store: SecureStore?, clock: any ClientClock) {
    self.clock = clock
    records = KeyValueStore("hsts", in: store, limit: 10000)
  }

  func demandsTLS(for host: Host) async throws -> Bool {
    guard case .name(let name) = host else { return false }
    return try await blocking {
      let labels = name.split(separator: ".")
      return try labels.indices.contains { start in
        guard let policy = try records.value(for: labels[start...].joined(separator: ".")) else { return false }
        return clock.unixTime < policy.expiry && (start == 0 || policy.includesSubdomains)
      }
    }
  }

  /// Applies the header of a response that came over TLS. A header that is malformed is ignored (§8.1).
  func update(with header: String, from host: Host) async {
    let directives = header.split(outsideQuotesAt: ";").map(\.parameter)
    guard case .name(let name) = host, Set(directives.map(\.name)).count == directives.count,
      let age = directives.first(where: { $0.name == "max-age" })?.value?.deltaSeconds
    else { return }
    let fresh = Policy(
      expiry: clock.unixTime + age, includesSubdomains: directives.contains { $0.name == "includesubdomains" })
    // A failure to save doesn't affect the response, and the server will send the header again.
    try? await blocking {
      // Servers repeat the header in every response, which is not worth a write each.
      if age > 0, let known = try records.value(for: name), known.includesSubdomains == fresh.includesSubdomains,
        abs(known.expiry - fresh.expiry) <= age / 100
      {
        return
      }
      try records.update(name) { $0 = age > 0 ? fresh : nil }
    }
  }
}
