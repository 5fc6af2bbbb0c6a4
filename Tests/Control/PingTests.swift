import SallyportMetrics
import SallyportProxy
import Testing

@testable import SallyportControl

struct PingTests {
  @Test func onlyA2xxSucceedsAndA410MeansThatTheTokenIsLost() {
    #expect(PingResult(status: 200) == .succeeded)
    #expect(PingResult(status: 299) == .succeeded)
    #expect(PingResult(status: 300) == .failed(.invalidResponse))
    #expect(PingResult(status: 410) == .failed(.tokenLost))
  }

  @Test(arguments: [
    (Outcome.dnsTimeout, 600), (.connectionRefused, 601), (.notAllowed, 601), (.tlsCertificateError, 602),
    (.httpResponseTimeout, 603), (.connectionTerminated, 604),
  ])
  func aFailureHasItsReasonCode(outcome: Outcome, code: Int) throws {
    let failure = try #require(Ping.Failure(rawValue: code))
    #expect(PingResult(.failure(Termination(outcome))) == .failed(failure))
  }

  @Test(arguments: [Outcome.revoked, .shutdown])
  func aPingThatTheGatewayEndsIsInconclusive(outcome: Outcome) {
    #expect(PingResult(.failure(Termination(outcome))) == .inconclusive)
  }
}
