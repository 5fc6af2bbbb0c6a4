import SallyportMetrics
import SallyportTransport
import SallyportWire

// The hops up to the gateway. They are tried on a connection that shows no credential, so that it can't be the cause.

extension Diagnosis {
  /// A store that is not activated, or has been wiped, knows no gateway. The credential's step then says so.
  func examineGateways() async throws(Finding) {
    let gateway = uplink.gateway
    guard !gateway.urls.isEmpty else { return }
    let routes: [Route]
    do {
      let profile = try await blocking { try gateway.trust.profile() }
      routes = try gateway.servers().map { try gateway.route(to: $0, tls: profile, httpProtocol: .h2) }
    } catch {
      throw Finding(at: .gatewayLookup, error)
    }
    for route in routes.dropLast() {
      do { return try await examine(route) } catch { note(.warning, at: error.hop, error.error.description) }
    }
    if let last = routes.last { try await examine(last) }
  }

  private func examine(_ route: Route) async throws(Finding) {
    let leg = Leg()
    let hop = route.hop
    let name = route.parent == nil ? "\(hop.host)" : "the local proxy \(hop.host)"
    let result = await Result { try await leg.connect(along: route).stream.finishAndClose() }
    var failure: ClientError?
    if case .failure(let error) = result { failure = ClientError(reachingGateway: route, error) }

    if let failure, leg.lookupEnd == nil { throw Finding(at: .gatewayLookup, "gateway_not_found", failure.description) }
    note(at: .gatewayLookup, leg.details.map { "\(name) is at \($0.remote.address)" } ?? "\(name) has an address")
    if let failure, failure.code != .gatewayUntrusted { throw Finding(at: .gatewayConnection, failure) }
    note(at: .gatewayConnection, "\(route.server) answers, after \(leg.start.timeSince)")
    if let failure { throw Finding(at: .gatewayCertificate, failure) }
    note(at: .gatewayCertificate, "it is trusted for \(route.server.host)\(leg.details?.agreement ?? "")")
  }
}

extension ConnectionDetails {
  /// Ends a sentence.
  var agreement: String? {
    tlsVersion.flatMap { version in cipherSuite.map { ", over \(version) with \($0.name)" } }
  }
}
