import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// One GET to a channel's ping address, made with the rights of the channel's owner.
enum Ping {
  /// Why a ping failed, by the reason codes of BlackBerry Dynamics.
  enum Failure: Int, CaseIterable {
    case dns = 600
    case connection, certificate, timeout, invalidResponse, tokenLost

    init(_ outcome: Outcome) {
      self =
        switch outcome {
        case .dnsError, .dnsTimeout: .dns
        case .tlsCertificateError: .certificate
        case .httpResponseTimeout: .timeout
        case .httpProtocolError, .httpResponseIncomplete, .connectionTerminated: .invalidResponse
        default: .connection
        }
    }
  }

  /// The most that is read of a body. Reading a short one keeps the connection for the next ping.
  private static let bodyLimit = 16 << 10

  /// Sends the ping. Nothing is sent for a device that is not active, since it could not be told the result.
  static func start(_ due: DuePing, on worker: Worker, completion: @escaping (PingResult) -> Void) {
    let snapshot = worker.snapshot
    guard let authority = snapshot.deviceAuthority,
      let owner = try? snapshot.authenticator.device(due.device, from: authority), owner.status == .active
    else { return completion(.inconclusive) }
    guard var request = try? PingAddress(due.url).request else { return completion(.failed(.connection)) }

    request.fields.append("X-Good-GNP-Token", due.token.text)
    request.fields.append("User-Agent", "Sallyport")
    let timeout = snapshot.configuration.channels.pingTimeout
    OutboundRequest.send(request, as: owner.identity, timeout: timeout, bodyLimit: bodyLimit, on: worker) {
      completion(PingResult($0))
    }
  }
}

/// What a ping has shown about an application server.
enum PingResult: Equatable {
  case succeeded
  case failed(Ping.Failure)
  /// The ping was not sent or was cut short, which says nothing about the server.
  case inconclusive

  init(_ result: Result<OutboundRequest.Response, Termination>) {
    switch result {
    case .success(let response): self.init(status: response.status)
    case .failure(let termination) where [.revoked, .shutdown].contains(termination.outcome): self = .inconclusive
    case .failure(let termination): self = .failed(Ping.Failure(termination.outcome))
    }
  }

  init(status: Int) {
    switch status {
    case 200..<300: self = .succeeded
    case 410: self = .failed(.tokenLost)
    default: self = .failed(.invalidResponse)
    }
  }
}
