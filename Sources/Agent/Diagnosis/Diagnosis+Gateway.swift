import SallyportClient
import SallyportMetrics
import SallyportTransport
import SallyportWire

// The hops up to the gateway. They are tried on a connection that shows no credential, so that it can't be the cause.

extension Diagnosis {
  /// Checks the gateways in turn, until one passes. A store that is not activated, or has been wiped, knows no gateway.
  /// The credential's step then says so.
  func checkGateways() async throws(DiagnosisFailure) {
    let gateway = gatewayClient.gateway
    guard !gateway.urls.isEmpty else { return }
    let routes: [Route]
    do {
      let profile = try await blocking { try gateway.trust.profile() }
      routes = try gateway.servers().map { try gateway.route(to: $0, tls: profile, httpProtocol: .h2) }
    } catch {
      throw DiagnosisFailure(at: .gatewayLookup, error)
    }
    for route in routes.dropLast() {
      do { return try await check(route) } catch { addStep(.warning, at: error.hop, error.error.description) }
    }
    if let last = routes.last { try await check(last) }
  }

  private func check(_ route: Route) async throws(DiagnosisFailure) {
    let connectAttempt = ConnectAttempt()
    let hop = route.hop
    let name = route.parent == nil ? "\(hop.host)" : "the local proxy \(hop.host)"
    let result = await Result { try await connectAttempt.connect(along: route).stream.finishAndClose() }
    var failure: ClientError?
    if case .failure(let error) = result { failure = ClientError(reachingGateway: route, error) }

    if let failure, connectAttempt.lookupEnd == nil {
      throw DiagnosisFailure(at: .gatewayLookup, "gateway_not_found", failure.description)
    }
    addStep(
      at: .gatewayLookup,
      connectAttempt.details.map { "\(name) is at \($0.remote.address)" } ?? "\(name) has an address")
    if let failure, failure.code != .gatewayUntrusted { throw DiagnosisFailure(at: .gatewayConnection, failure) }
    addStep(at: .gatewayConnection, "\(route.server) answers, after \(connectAttempt.start.elapsedText)")
    if let failure { throw DiagnosisFailure(at: .gatewayCertificate, failure) }
    addStep(
      at: .gatewayCertificate, "it is trusted for \(route.server.host)\(connectAttempt.details?.tlsSummary ?? "")")
  }
}

extension ConnectionDetails {
  /// The TLS version and cipher suite, worded as the end of a sentence.
  var tlsSummary: String? {
    tlsVersion.flatMap { version in cipherSuite.map { ", over \(version) with \($0.name)" } }
  }
}
