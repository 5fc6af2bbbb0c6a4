import FoundationEssentials
import SallyportWire

extension ClientError {
  /// Whether a gateway that works has said no.
  var isVerdict: Bool { gatewayStatus != nil && !isOfAbsentGateway }

  var isOfAbsentGateway: Bool { code == .gatewayUnreachable || code == .registryUnavailable }
}

extension Exchange {
  /// The outcome in the gateway's own member of `Proxy-Status`. It means nothing in a response from inside a tunnel.
  package var gatewayOutcome: String? {
    guard let head, head.fields.contains(.proxyStatus) else { return nil }
    let members = HeaderFields(head.fields).members(of: "Proxy-Status").map {
      $0.split(outsideQuotesAt: ";").map(\.parameter)
    }
    return members.first { $0.first?.name == "sallyport" }?.first { $0.name == "details" }?.value
  }

  /// Reads the gateway's sentence, and closes the exchange.
  func refusal() async -> ClientError {
    defer { close() }
    let status = head?.status ?? 0
    let sentence = (try? await readAll(upTo: 4096)).map { String(decoding: $0, as: UTF8.self).prefix { !$0.isNewline } }
    let code = gatewayOutcome.map(ClientError.Code.init) ?? (status >= 500 ? .gatewayUnreachable : .refused)
    var error = ClientError(
      code, sentence?.isEmpty == false ? String(sentence ?? "") : "the gateway answered \(status)")
    error.gatewayID = head.flatMap { HeaderFields($0.fields)["Sallyport-Id"] }
    error.gatewayStatus = status
    return error
  }
}
