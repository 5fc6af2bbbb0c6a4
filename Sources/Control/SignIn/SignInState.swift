import SallyportConfiguration
import SallyportPolicy
import SallyportProxy
import SallyportTransport
import SallyportWire

/// What the sign-ins on all workers share. None of it grows with the number of sign-ins that are begun.
final class SignInState: Sendable {
  /// The most sign-ins that one person completes in a minute, since each writes to the registry.
  static let signInsPerPerson = 120

  /// The failures of each network and the sign-ins of each person. They are counted apart from activations, so that
  /// neither kind of failure locks an office out of the other.
  let rateLimits = DeviceRateLimits()
  /// The sign-ins that are waiting for the provider.
  let share = RequesterShares(capacity: 512, limitForEach: 128)
  private let providerCache = Locked<ProviderClient.Cache?>(nil)
  private let nextDiscovery = Locked<Instant>(.now)

  /// Asks the provider for its sign-in page, if a pattern with `terminate` might cover that. People enter their
  /// passwords there for other applications too, so this does not wait for the gateway's own first sign-in.
  func findSignInHostIfDue(in gateway: any RunningGateway) {
    guard nextDiscovery.withLock({ $0 }) <= .now, let worker = gateway.workers.all.first else { return }
    nextDiscovery.withLock { $0 = .now + .seconds(60) }
    let hasTerminatedPattern = gateway.snapshot.configuration.accessList.rules.contains { rule in
      if case .exact = rule.host { false } else { rule.isTerminated }
    }
    if hasTerminatedPattern { worker.loop.post { self.provider(on: worker)?.findSignInHost() } }
  }

  /// Returns the client of the worker's provider, or nil if there is none. A reload starts with an empty cache.
  func provider(on worker: Worker) -> ProviderClient? {
    guard let settings = worker.snapshot.configuration.directory?.oidc, let tls = worker.snapshot.providerTLS else {
      return nil
    }
    let cache = providerCache.withLock { known in
      let cache = known.flatMap { $0.tls === tls ? $0 : nil } ?? ProviderClient.Cache(tls: tls)
      known = cache
      return cache
    }
    return ProviderClient(settings: settings, cache: cache, worker: worker)
  }
}
