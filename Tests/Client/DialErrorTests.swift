import FoundationEssentials
import Glibc
import SallyportTransport
import SallyportWire
import Testing

@testable import SallyportClient

@Suite struct DialErrorTests {
  private let server = Endpoint(.name("app.test"), port: 443)

  @Test(arguments: [
    (ECONNREFUSED, ClientError.Code.connectionRefused), (ECONNRESET, .connectionRefused),
    (ETIMEDOUT, .connectionTimeout), (ENETUNREACH, .destinationIPUnroutable), (EHOSTUNREACH, .destinationIPUnroutable),
    (EMFILE, .connectionLimitReached), (ENFILE, .connectionLimitReached), (EADDRNOTAVAIL, .connectionLimitReached),
  ])
  func aSystemErrorHasTheGatewaysOutcome(number: Int32, code: ClientError.Code) {
    let error = ClientError(reaching: server, DialFailure.system(SystemError(number)))
    #expect(error.code == code)
    #expect(error.description == "cannot connect to app.test:443: \(SystemError(number))")
    #expect((error.underlyingError as? POSIXError)?.code.rawValue == number)
  }

  @Test func lookupsTheLocalProxyAndTLSHaveTheGatewaysOutcomes() {
    let cases: [(failure: any Error, code: ClientError.Code, outcome: String)] = [
      (ResolutionFailure.notFound, .dnsError, "dns_error"),
      (ResolutionFailure.timedOut, .dnsTimeout, "dns_timeout"),
      (ResolutionFailure.exhausted(SystemError(EMFILE)), .connectionLimitReached, "connection_limit_reached"),
      (DialFailure.system(SystemError(ENETUNREACH)), .destinationIPUnroutable, "destination_ip_unroutable"),
      (DialFailure.refusedByParent(403), .parentRefused, "parent_refused"),
      (DialFailure.brokenParent(.closedEarly), .connectionTerminated, "connection_terminated"),
      (DialFailure.preface(.malformed(.http2)), .httpProtocolError, "http_protocol_error"),
      (DialFailure.tls(HandshakeFailure(.certificate, "")), .tlsCertificateError, "tls_certificate_error"),
      (DialFailure.tls(HandshakeFailure(.version, "")), .tlsProtocolBlocked, "tls_protocol_blocked"),
      (DialFailure.tls(HandshakeFailure(.cipher, "")), .tlsCipherBlocked, "tls_cipher_blocked"),
      (DialFailure.tls(HandshakeFailure(.closed, "")), .tlsProtocolError, "tls_protocol_error"),
      (CancellationError(), .cancelled, "cancelled"),
    ]
    for (failure, code, outcome) in cases {
      #expect(ClientError(reaching: server, failure).code == code)
      #expect(code.rawValue == outcome)
    }
  }

  /// A session waits for connectivity, and a device goes offline, on this one code.
  @Test(arguments: [ECONNREFUSED, ETIMEDOUT, ENETUNREACH, EMFILE])
  func aGatewayThatCannotBeDialledIsUnreachableWhateverTheCause(number: Int32) {
    let route = Route(to: server, tls: nil, httpProtocol: .h2)
    let error = ClientError(reachingGateway: route, DialFailure.system(SystemError(number)))
    #expect(error.code == .gatewayUnreachable)
    #expect((error.underlyingError as? ClientError)?.underlyingError is POSIXError)
    #expect(error.description.hasSuffix(SystemError(number).description))
  }
}
