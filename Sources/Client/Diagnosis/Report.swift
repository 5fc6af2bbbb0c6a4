/// What a diagnosis has found. Its texts may quote a peer.
package struct Report: Encodable, Sendable {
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
  /// Empty unless the server speaks TLS.
  package internal(set) var tlsVersions: [Version] = []
  /// `ok`, or a name for what failed.
  package internal(set) var verdict = "ok"
  package internal(set) var summary = ""
  package internal(set) var remedy: String?
  /// Under which the gateway has logged its refusal.
  package internal(set) var gatewayId: String?

  package var isGood: Bool { verdict == "ok" }
}

/// Ends a diagnosis.
struct Finding: Error {
  let hop: Report.Hop
  let error: ClientError

  init(at hop: Report.Hop, _ error: any Error) {
    self.hop = hop
    self.error = ClientError(wrapping: error)
  }

  init(at hop: Report.Hop, _ code: String, _ detail: String) {
    self.init(at: hop, ClientError(ClientError.Code(rawValue: code), detail))
  }
}
