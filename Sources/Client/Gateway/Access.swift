import SallyportPolicy
import SallyportSecureStore
import SallyportWire

/// A client's way into the gateway: an activated device, or a bare credential.
@Network protocol Access: AnyObject, Sendable {
  nonisolated var uplink: Uplink { get }
  nonisolated var store: SecureStore? { get }
  /// For records.
  var names: (user: String, device: String, app: String)? { get }

  /// Throws if no task may run now. Otherwise the job is aborted when that changes.
  func admit(_ job: Job) async throws
  /// Throws what keeps the gateway from saying, so that nothing goes the wrong way for lack of it.
  func way(to server: Endpoint, since start: Instant) async throws -> ClientRoutes.RouteMode
  /// What a task's failure really came of, where that is known better.
  func cause(behind error: any Error) async -> any Error
}

/// A token or a certificate. It asks the gateway for its signposts, and again when they are a minute old.
@Network final class CredentialAccess: Access {
  private struct Answer: Decodable {
    let routes: [ClientRoutes.Entry]
  }

  private static let lifetime: Interval = .seconds(60)

  nonisolated let uplink: Uplink
  nonisolated let store: SecureStore? = nil
  let names: (user: String, device: String, app: String)? = nil
  private var signposts: Promise<ClientRoutes>?
  private var expiry: Instant = .never

  nonisolated init(to gateway: Gateway, as credential: GatewayCredential) {
    uplink = Uplink(to: gateway, as: credential)
  }

  deinit {
    Task { @Network [uplink] in uplink.close() }
  }

  func admit(_ job: Job) {}
  func cause(behind error: any Error) -> any Error { error }

  func way(to server: Endpoint, since _: Instant) async throws -> ClientRoutes.RouteMode {
    if .now >= expiry { signposts = nil }
    return try await (signposts ?? ask()).value().way(to: server)
  }

  private func ask() -> Promise<ClientRoutes> {
    let promise = Promise<ClientRoutes>()
    signposts = promise
    expiry = .never
    Task {
      do {
        let answer: Answer = try await uplink.call("GET", "routes")
        expiry = .now + Self.lifetime
        promise.settle(.success(ClientRoutes(answer.routes)))
      } catch {
        // A credential that is refused here is refused for the request too, and that refusal is on record.
        let isRefusal = (error as? ClientError)?.isVerdict == true
        expiry = .now
        promise.settle(isRefusal ? .success(ClientRoutes([])) : .failure(error))
      }
    }
    return promise
  }
}
