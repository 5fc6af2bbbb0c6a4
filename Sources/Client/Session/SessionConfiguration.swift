public import FoundationEssentials
import SallyportCrypto
import SallyportTransport
import SallyportWire

/// The settings of a session, modelled on `URLSessionConfiguration`.
public struct SessionConfiguration: Sendable {
  public enum TLSProtocolVersion: Sendable, Comparable {
    case tls10, tls11, tls12, tls13
  }

  /// Where cookies are kept.
  public enum CookieMode: Sendable {
    /// Cookies are kept in the device's `cookies`, or without a device, in the session's memory.
    case shared
    case storage(CookieStorage)
    case off
  }

  /// Headers that are added to each request which has none of that name.
  public var additionalHeaders: HeaderFields = [:]
  /// How long a task may wait for the network without progress.
  public var requestTimeout: Duration = .seconds(60)
  /// How long a task may take in all.
  public var resourceTimeout: Duration = .seconds(7 * 86400)
  /// Whether a task waits for the gateway to come back, until `resourceTimeout`, instead of failing.
  public var waitsForConnectivity = false
  /// The most connections to one host. A request that the gateway forwards counts as one. WebSockets and streams don't
  /// count.
  public var maximumConnectionsPerHost = 6
  /// The most bytes that `data` collects in memory. Streaming and downloads have no limit.
  public var maximumDataSize = 1 << 30

  /// The CAs that are trusted for application servers.
  public var trust: Trust = .system
  public var minimumTLSVersion: TLSProtocolVersion = .tls12
  public var maximumTLSVersion: TLSProtocolVersion = .tls13
  /// Client certificates, in addition to those in the device's store.
  public var clientIdentities: [ClientIdentity] = []
  /// App Transport Security's exceptions: the hosts that `http://` and `ws://` may reach, written as in the gateway's
  /// rules (a name, `*.suffix`, an address, a range or `*`).
  public var plainHTTPHosts: [String] = []

  public var cookies: CookieMode = .shared
  public var cachePolicy: Request.CachePolicy = .useProtocolCachePolicy
  /// The bytes of the device's store that the HTTP cache may take. With 0, or without a device, nothing is cached.
  public var cacheCapacity = 100 << 20

  /// The app's own handlers. The first that matches a request answers it instead of the network.
  public var responders: [Responder] = []
  /// A handler that returns the request to make for a redirect, or nil to have the redirect itself as the response.
  public var redirectHandler: (@Sendable (Response, Request) async throws -> Request?)?
  public var challengeHandler: (@Sendable (Challenge) async throws -> Challenge.Answer)?
  /// The authentication methods that are never used, not even with a stored ticket.
  public var refusedAuthenticationMethods: Set<Challenge.Method> = []
  public var kerberos = KerberosSettings()
  /// A handler that is called once for each task, when it ends. It runs on the network thread, so it must not block.
  public var metricsHandler: (@Sendable (SessionTaskMetrics) -> Void)?

  public init() {}

  func tlsProfile(candidates: [CertifiedKey]) throws(ClientError) -> TLSClientProfile {
    let lowest = TLSVersion(minimumTLSVersion)
    let highest = TLSVersion(maximumTLSVersion)
    guard lowest <= highest else { throw ClientError(.badRequest, "the lowest TLS version is above the highest") }
    return try trust.profile(
      versions: max(lowest, .tls12)...max(highest, .tls12),
      legacyVersions: lowest < .tls12 ? lowest...min(highest, .tls11) : nil, candidates: candidates)
  }
}

/// A handler of the app's own for a scheme, a host or both.
public struct Responder: Sendable {
  private let scheme: String?
  private let host: String?
  let respond: @Sendable (Request) async throws -> (Data, Response)

  public init(
    scheme: String? = nil, host: String? = nil, respond: @escaping @Sendable (Request) async throws -> (Data, Response)
  ) {
    self.scheme = scheme?.lowercased()
    self.host = host?.lowercased()
    self.respond = respond
  }

  func matches(_ url: URL) -> Bool {
    (scheme == nil || scheme == url.scheme?.lowercased()) && (host == nil || host == url.host()?.lowercased())
  }
}

extension TLSVersion {
  init(_ version: SessionConfiguration.TLSProtocolVersion) {
    self =
      switch version {
      case .tls10: .tls10
      case .tls11: .tls11
      case .tls12: .tls12
      case .tls13: .tls13
      }
  }
}
