import FoundationEssentials
package import SallyportDeviceCore
import SallyportDeviceProtocol
package import SallyportPolicy
package import SallyportSecureStore
package import SallyportWire

/// The identity with which a session uses the gateway: an activated device, or a bare credential.
@NetworkActor package protocol GatewayAccess: AnyObject, Sendable {
  nonisolated var gatewayClient: GatewayClient { get }
  nonisolated var store: SecureStore? { get }
  /// The names for task records, if this is a device.
  var names: DeviceNames? { get }

  /// Throws if no task may run now. Otherwise the job is aborted when that changes.
  func admit(_ job: Job) async throws
  /// Returns how to reach a server. It throws if the gateway can't say, so that no request takes the wrong route.
  func routeMode(to server: Endpoint, since start: Instant) async throws -> ClientRoutes.RouteMode
  /// Returns what really caused a task's failure, where more is known than `error` says.
  func rootCause(of error: any Error) async -> any Error
}

extension GatewayAccess {
  nonisolated var clock: any ClientClock { gatewayClient.clock }
}

/// Access with a token or a certificate. It asks the gateway for its routes, and again when they are a minute old.
@NetworkActor final class CredentialAccess: GatewayAccess {
  private static let routesLifetime: Interval = .seconds(60)

  nonisolated let gatewayClient: GatewayClient
  nonisolated let store: SecureStore? = nil
  let names: DeviceNames? = nil
  private var routes: Promise<ClientRoutes>?
  private var expiry: Instant = .never

  nonisolated init(to gateway: Gateway, as credential: GatewayCredential) {
    gatewayClient = GatewayClient(to: gateway, as: credential, simulator: gateway.simulator)
  }

  deinit {
    Task { @NetworkActor [gatewayClient] in gatewayClient.close() }
  }

  func admit(_ job: Job) {}
  func rootCause(of error: any Error) -> any Error { error }

  func routeMode(to server: Endpoint, since _: Instant) async throws -> ClientRoutes.RouteMode {
    if .now >= expiry { routes = nil }
    return try await (routes ?? fetchRoutes()).value().mode(for: server)
  }

  private func fetchRoutes() -> Promise<ClientRoutes> {
    let promise = Promise<ClientRoutes>()
    routes = promise
    expiry = .never
    Task {
      do {
        let response = try await mapDeviceError {
          try await GatewayTransport(gatewayClient).call(.routes, returning: RoutesResponse.self)
        }
        expiry = .now + Self.routesLifetime
        promise.complete(.success(ClientRoutes(response.routes)))
      } catch {
        // A credential that is refused here is refused for the request too, and the gateway records that refusal.
        let isRefusal = (error as? ClientError)?.isRefusal == true
        expiry = .now
        promise.complete(isRefusal ? .success(ClientRoutes([])) : .failure(error))
      }
    }
    return promise
  }
}
