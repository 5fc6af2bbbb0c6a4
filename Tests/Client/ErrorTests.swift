import Foundation
import SallyportClient
import SallyportSecureStore
import Testing

@Suite struct ClientErrorTests {
  @Test func theLocalizedDescriptionIsTheSentence() {
    let errors: [any Error] = [ClientError(.timedOut, "nothing arrived"), SecureStoreError(.diskFull, "no room")]
    #expect(errors.map(\.localizedDescription) == ["nothing arrived", "no room"])
  }

  @Test func theCodesThatOnlyScenariosMeetHaveTheirReleasedNames() {
    let codes: [ClientError.Code] = [
      .gatewayUntrusted, .registryUnavailable, .kerberosFailed, .tooManyRedirects, .notCached,
    ]
    let names = ["gateway_untrusted", "registry_unavailable", "kerberos_failed", "too_many_redirects", "not_cached"]
    #expect(codes.map(\.rawValue) == names)
  }

  @Test func anAppCanMakeAnErrorWithAllItsParts() {
    let url = URL(string: "https://wiki.test/")
    let error = ClientError(
      .notEntitled, "sign in", url: url, underlyingError: POSIXError(.EIO), gatewayID: "7", gatewayStatus: 403,
      needsSignIn: true)
    #expect((error.url, error.gatewayID, error.gatewayStatus, error.needsSignIn) == (url, "7", 403, true))
    #expect((error.underlyingError as? POSIXError)?.code == .EIO)
    #expect(error == ClientError(.notEntitled, "sign in", gatewayID: "7", gatewayStatus: 403, needsSignIn: true))
    #expect(error != ClientError(.notEntitled, "sign in"))
  }
}
