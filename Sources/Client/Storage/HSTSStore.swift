import SallyportSecureStore
import SallyportWire

/// The hosts that have asked to be reached over TLS only (HSTS, RFC 6797).
@NetworkActor final class HSTSStore {
  private struct Policy: Codable, Equatable {
    let expiry: Int
    let includesSubdomains: Bool
  }

  /// What a well-formed `Strict-Transport-Security` header says.
  private struct Directives {
    let maxAge: Int
    let includesSubdomains: Bool

    init?(_ header: String) {
      let all = header.split(outsideQuotesAt: ";").map(\.parameter)
      guard Set(all.map(\.name)).count == all.count,
        let maxAge = all.first(where: { $0.name == "max-age" })?.value?.deltaSeconds
      else { return nil }
      self.maxAge = maxAge
      includesSubdomains = all.contains { $0.name == "includesubdomains" }
    }
  }

  /// The last header, which the next response is likely to repeat.
  private var last: (header: String, directives: Directives?) = ("", nil)
  private let policies: CachedKeyValueStore<Policy>
  private let clock: any ClientClock

  nonisolated init(in store: SecureStore?, clock: any ClientClock) {
    self.clock = clock
    policies = CachedKeyValueStore("hsts", in: store, limit: 10000)
  }

  func demandsTLS(for host: Host) async throws -> Bool {
    guard case .name(let name) = host else { return false }
    let bytes = name.utf8Span.span
    var names = [name]
    for index in bytes.indices where bytes[index] == UInt8(ascii: ".") {
      names.append(String(bytes.extracting(droppingFirst: index + 1)))
    }
    return try await policies(of: names).enumerated().contains { level, policy in
      guard let policy else { return false }
      return clock.unixTime < policy.expiry && (level == 0 || policy.includesSubdomains)
    }
  }

  /// Applies the header of a response that came over TLS. A header that is malformed is ignored (§8.1).
  func update(with header: String, from host: Host) async {
    if header != last.header { last = (header, Directives(header)) }
    guard case .name(let name) = host, let directives = last.directives else { return }
    let age = directives.maxAge
    let fresh = Policy(expiry: clock.unixTime + age, includesSubdomains: directives.includesSubdomains)
    // Servers repeat the header in every response, which is not worth a write each.
    if let known = try? await policies(of: [name]) {
      let isRepeated = known[0].map {
        age > 0 && $0.includesSubdomains == fresh.includesSubdomains && abs($0.expiry - fresh.expiry) <= age / 100
      }
      if isRepeated ?? (age == 0) { return }
    }
    // A failure to save doesn't affect the response, and the server will send the header again.
    try? await blocking { [policies] in try policies.records.update(name) { $0 = age > 0 ? fresh : nil } }
  }

  private func policies(of names: [String]) async throws -> [Policy?] {
    if let cached = policies.cachedValues(for: names) { return cached }
    return try await blocking { [policies] in try policies.values(for: names) }
  }
}
