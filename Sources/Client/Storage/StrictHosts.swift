import SallyportSecureStore
import SallyportWire

/// The hosts that have asked to be reached over TLS only (HSTS, RFC 6797).
struct StrictHosts: Sendable {
  private struct Policy: Codable, Equatable {
    let expiry: Int
    let includesSubdomains: Bool
  }

  private let shelf: Shelf<Policy>

  init(in store: SecureStore?) {
    shelf = Shelf("hsts", in: store, limit: 10000)
  }

  func demandsTLS(for host: Host) async throws -> Bool {
    guard case .name(let name) = host else { return false }
    return try await blocking {
      let labels = name.split(separator: ".")
      return try labels.indices.contains { start in
        guard let policy = try shelf.value(for: labels[start...].joined(separator: ".")) else { return false }
        return Instant.unixTime < policy.expiry && (start == 0 || policy.includesSubdomains)
      }
    }
  }

  /// Takes the field of a response that came over TLS. One that is malformed is ignored (§8.1).
  func note(_ field: String, from host: Host) async {
    let directives = field.split(outsideQuotesAt: ";").map(\.parameter)
    guard case .name(let name) = host, Set(directives.map(\.name)).count == directives.count,
      let age = directives.first(where: { $0.name == "max-age" })?.value?.deltaSeconds
    else { return }
    let fresh = Policy(
      expiry: Instant.unixTime + age, includesSubdomains: directives.contains { $0.name == "includesubdomains" })
    // The response is good without it, and the server will say so again.
    try? await blocking {
      // Servers repeat the field in every response, which is not worth a write each.
      if age > 0, let known = try shelf.value(for: name), known.includesSubdomains == fresh.includesSubdomains,
        abs(known.expiry - fresh.expiry) <= age / 100
      {
        return
      }
      try shelf.update(name) { $0 = age > 0 ? fresh : nil }
    }
  }
}
