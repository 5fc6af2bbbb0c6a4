import SallyportClient

/// The findings of a diagnosis. Its texts may quote a peer.
package struct DiagnosisReport: Encodable, Sendable {
  package enum Hop: String, Encodable, CaseIterable, Sendable {
    case gatewayLookup = "gateway lookup"
    case gatewayConnection = "gateway connection"
    case gatewayCertificate = "gateway certificate"
    case credential, rule
    case serverLookup = "server lookup"
    case serverConnection = "server connection"
    case serverTLS = "server TLS"
    case serverCertificate = "server certificate"
  }

  package struct Step: Encodable, Sendable {
    package enum Result: String, Encodable, Sendable {
      case ok, failed
      /// One of several gateways failed, and the next is tried.
      case warning
    }

    package let hop: Hop
    package let result: Result
    package let detail: String
  }

  package struct Version: Encodable, Sendable {
    package let version: String
    package let isSpoken: Bool
    /// The outcome with which the gateway ends a handshake in this version, if it does.
    package let blockedAs: String?
  }

  package let server: String
  package internal(set) var steps: [Step] = []
  /// The TLS versions that were probed. It is empty unless the server speaks TLS.
  package internal(set) var tlsVersions: [Version] = []
  /// The overall result: `ok`, or a name for what failed.
  package internal(set) var verdict = "ok"
  package internal(set) var summary = ""
  package internal(set) var remedy: String?
  /// The id under which the gateway has logged its refusal.
  package internal(set) var gatewayId: String?

  package var isGood: Bool { verdict == "ok" }
}

/// The failure of one hop, which ends a diagnosis.
struct DiagnosisFailure: Error {
  let hop: DiagnosisReport.Hop
  let error: ClientError

  init(at hop: DiagnosisReport.Hop, _ error: any Error) {
    self.hop = hop
    self.error = ClientError(wrapping: error)
  }

  init(at hop: DiagnosisReport.Hop, _ code: String, _ detail: String) {
    self.init(at: hop, ClientError(ClientError.Code(rawValue: code), detail))
  }
}
