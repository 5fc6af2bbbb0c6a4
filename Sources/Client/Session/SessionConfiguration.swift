public import FoundationEssentials
import SallyportCrypto
import SallyportTransport
import SallyportWire

/// The settings of a session, modelled on `URLSessionConfiguration`.
public struct SessionConfiguration: Sendable {
  /// A version of TLS. A later version compares as greater.
  public enum TLSProtocolVersion: Sendable, Comparable {
    /// TLS 1.0, which is obsolete.
    case tls10
    /// TLS 1.1, which is obsolete.
    case tls11
    /// TLS 1.2 (RFC 5246).
    case tls12
    /// TLS 1.3 (RFC 8446).
    case tls13
  }

  /// Where cookies are kept.
  public enum CookieMode: Sendable {
    /// Cookies are kept in the device's `cookies`, or without a device, in the session's memory.
    case shared
    /// Cookies are kept in this storage, which several sessions may share.
    case storage(CookieStorage)
    /// Cookies are neither stored nor sent, except in a `Cookie` header that the app sets.
    case off
  }

  /// Headers that are added to each request which has none of that name. They go to every server, so give a secret to
  /// `setAdditionalHeaders(_:forOriginOf:)` instead.
  public var additionalHeaders: HeaderFields = [:]
  /// How long a task may wait for the network without progress.
  public var requestTimeout: Duration = .seconds(60)
  /// How long a task may take in all.
  public var resourceTimeout: Duration = .seconds(7 * 86400)
  /// Whether a task waits for the gateway to come back, until `resourceTimeout`, instead of failing.
  public var waitsForConnectivity = false
  /// The most connections to one host. A request that the gateway forwards counts as one. WebSockets and streams don't
  /// count. Through the gateway, the requests of each `RequestPriority.urgency` have this many to themselves.
  public var maximumConnectionsPerHost = 6
  /// The most bytes that `data` collects in memory. Streaming and downloads have no limit.
  public var maximumDataSize = 1 << 30

  /// The CAs that are trusted for application servers.
  public var trust: Trust = .system
  /// The lowest TLS version for application servers. The gateway may block versions that this allows.
  public var minimumTLSVersion: TLSProtocolVersion = .tls12
  /// The highest TLS version for application servers.
  public var maximumTLSVersion: TLSProtocolVersion = .tls13
  /// Client certificates, in addition to those in the device's store.
  public var clientIdentities: [ClientIdentity] = []
  /// App Transport Security's exceptions: the hosts that `http://` and `ws://` may reach, written as in the gateway's
  /// rules (a name, `*.suffix`, an address, a range or `*`).
  public var plainHTTPHosts: [String] = []

  /// Where the session keeps its cookies.
  public var cookies: CookieMode = .shared
  /// The cache policy of the requests that have none of their own.
  public var cachePolicy: Request.CachePolicy = .useProtocolCachePolicy
  /// The bytes of the device's store that the HTTP cache may take. With 0, or without a device, nothing is cached.
  public var cacheCapacity = 100 << 20

  /// The app's own handlers. The first that matches a request answers it instead of the network.
  public var responders: [Responder] = []
  /// A handler that returns the request to make for a redirect, or nil to have the redirect itself as the response. It
  /// gets the redirect and the request that would follow. A request may have a handler of its own.
  public var redirectHandler: (@Sendable (Response, Request) async throws -> Request?)?
  /// A handler that is asked for a name and password when a server demands them. Without one, a challenge that the
  /// session can't answer by itself gives the task the 401. A request may have a handler of its own.
  public var challengeHandler: (@Sendable (Challenge) async throws -> Challenge.Answer)?
  /// The authentication methods that are never used, not even with a stored ticket.
  public var refusedAuthenticationMethods: Set<Challenge.Method> = []
  /// The user and the KDCs for Negotiate challenges.
  public var kerberos = KerberosSettings()
  /// A handler that is called once for each task, when it ends. It runs on the network thread, so it must not block.
  public var metricsHandler: (@Sendable (SessionTaskMetrics) -> Void)?
  /// A handler that is called for each task's start, redirects, challenges, retries, answers from the cache and end. It
  /// runs on the network thread, so it must not block.
  public var logHandler: (@Sendable (LogEvent) -> Void)?

  private(set) var headersByOrigin: [Origin: HeaderFields] = [:]

  /// Makes a configuration with the default of each setting.
  public init() {}

  /// Sets headers that are sent only to one origin, such as an API key. They replace those that were set for it before.
  ///
  /// They are added to each request that goes to the origin, also after a redirect or an HSTS upgrade, and to no other.
  /// A request's own header of the same name wins, and one in `additionalHeaders` loses.
  /// - Parameters:
  ///   - headers: The headers, or none to remove the earlier ones.
  ///   - url: A URL with the origin's scheme, host and port. Its path doesn't matter, and `wss` counts as `https`.
  /// - Throws: A `ClientError` with `badRequest` if the URL is no valid HTTP or WebSocket URL.
  public mutating func setAdditionalHeaders(_ headers: HeaderFields, forOriginOf url: URL) throws(ClientError) {
    headersByOrigin[try HTTPURL(url).origin] = headers.isEmpty ? nil : headers
  }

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

  /// Makes a responder for the requests that match both `scheme` and `host`, in any letter case. Nil matches all. What
  /// `respond` throws is thrown by the task.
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
