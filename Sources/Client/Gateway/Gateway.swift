public import FoundationEssentials
package import SallyportCrypto
package import SallyportTransport
package import SallyportWire

/// A gateway's addresses, and the CAs that vouch for it.
public struct Gateway: Sendable {
  /// The addresses, each as `https://host:port`. When one can't be reached, or has lost its registry, the next is
  /// tried.
  public var urls: [URL]
  /// The CAs that may vouch for the gateway. Those for servers are the `trust` of a `SessionConfiguration`.
  public var trust: Trust
  /// A proxy on the way to the gateway, as `http://host:port` or `http://user:password@host:port`.
  public var proxy: URL?

  /// Describes a gateway by its addresses, in the order in which to try them. They are checked when it is first used.
  public init(_ urls: URL..., trust: Trust = .system, proxy: URL? = nil) {
    self.init(urls: urls, trust: trust, proxy: proxy)
  }

  /// Describes a gateway by a list of addresses. If the list is empty or has a URL that is not `https`, whatever uses the
  /// gateway fails with `badRequest`.
  public init(urls: [URL], trust: Trust = .system, proxy: URL? = nil) {
    self.urls = urls
    self.trust = trust
    self.proxy = proxy
  }

  package func servers() throws(ClientError) -> [Endpoint] {
    let origins = urls.compactMap { try? HTTPURL($0).origin }.filter { $0.scheme == .https }
    guard !urls.isEmpty, origins.count == urls.count else {
      throw ClientError(.badRequest, "a gateway's URL must have the form https://host:port")
    }
    return origins.map(\.server)
  }

  /// Returns the route to a server, which goes through the local proxy if there is one.
  package func route(to server: Endpoint, tls: TLSClientProfile?, httpProtocol: HTTPProtocol?) throws(ClientError)
    -> Route
  {
    var route = Route(to: server, tls: tls, httpProtocol: httpProtocol)
    guard let proxy else { return route }
    guard let origin = try? HTTPURL(proxy).origin, origin.scheme == .http else {
      throw ClientError(.badRequest, "the local proxy's URL must have the form http://host:port")
    }
    route.hop = origin.server
    route.tunnelsThroughParent = true
    route.parent = ParentProxy(tls: nil, authorization: proxy.credential?.basicAuthorization)
    return route
  }
}

/// The credential of a client that is not an activated device.
public enum GatewayCredential: Sendable {
  /// A token that the gateway's configuration lists. It is sent with each request, as a bearer token.
  case token(String)
  /// A certificate and its key, both in PEM form. The certificate may be followed by its issuers'.
  case certificate(String, key: String)
}

/// The certificate authorities that may vouch for a peer.
public struct Trust: Sendable, Equatable, Codable {
  /// The CAs that the operating system trusts, and no others.
  public static let system = Trust(pem: "", includesSystem: true)

  /// The CAs' certificates in PEM form, one after another. It may be empty only if `includesSystem` is true.
  public var pem: String
  /// Whether the operating system's CAs are trusted too.
  public var includesSystem: Bool

  /// Trusts the CAs in a PEM text. If it has no valid certificate, whatever uses the trust fails with `badRequest`.
  public init(pem: String, includesSystem: Bool = false) {
    self.pem = pem
    self.includesSystem = includesSystem
  }

  /// Reads the CAs from a file, which may be PEM, DER or PKCS #7.
  /// - Throws: `CocoaError`, such as `fileReadNoSuchFile` or `fileReadNoPermission`, if the file can't be read. Its
  ///   contents are checked only when the trust is used.
  public init(contentsOfFile path: String, includesSystem: Bool = false) throws {
    let contents = Array(try Data(contentsOf: URL(filePath: path)))
    self.init(pem: CertificateFile.pem(of: contents), includesSystem: includesSystem)
  }

  /// Makes the TLS profile. Call it off the loop, since reading the system's CAs is slow.
  package func profile(
    versions: ClosedRange<TLSVersion> = .tls12 ... .tls13, legacyVersions: ClosedRange<TLSVersion>? = nil,
    candidates: [CertifiedKey] = []
  ) throws(ClientError) -> TLSClientProfile {
    do {
      let certificates = pem.isEmpty && includesSystem ? [] : try Certificate.all(in: Array(pem.utf8))
      return try TLSClientProfile(
        trust: TrustAnchors(includesSystem: includesSystem, certificates: certificates), versions: versions,
        legacyVersions: legacyVersions, candidates: candidates)
    } catch {
      throw ClientError(.badRequest, "the trusted authorities can't be used: \(error)")
    }
  }
}

extension CertifiedKey {
  init(certificate: String, key: String) throws(ClientError) {
    do {
      try self.init(chain: Certificate.all(in: Array(certificate.utf8)), key: PrivateKey(pem: Array(key.utf8)))
    } catch {
      throw ClientError(.badRequest, "the client certificate can't be used: \(error)")
    }
  }
}
