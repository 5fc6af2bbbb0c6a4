import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// A request to `/GNP1.0` on the backend listener, where application servers use their channels.
struct GNPRequest {
  private static let ok = "100 OK"
  private static let invalidToken = "402 Invalid Token"

  private let request: LocalRequest
  private let gateway: any RunningGateway
  private let channelWriter: ChannelWriter
  private let token: ChannelToken

  static func serve(_ request: LocalRequest, on gateway: any RunningGateway) throws(LocalRequestError) {
    let token = ChannelToken(request.header("x-good-gnp-token") ?? "")
    let push = GNPRequest(
      request: request, gateway: gateway, channelWriter: try gateway.control.requiredChannelWriter(), token: token)
    switch (request.method, request.parameter("method")) {
    case (.post, "notify"): push.notify()
    case (.get, "checkToken"), (.post, "checkToken"): try push.checkToken()
    case (.get, "close"), (.post, "close"): push.close()
    default:
      throw LocalRequestError(400, "Send POST with ?method=notify or ?method=close, or GET with ?method=checkToken.")
    }
  }

  private func notify() {
    let settings = gateway.snapshot.configuration.channels
    var request = request
    request.onFailure = { count($0.status == 413 ? .tooLarge : .unavailable) }
    request.readBytes(upTo: settings.payloadSize) { payload in
      channelWriter.write(for: request.loop, from: request.requester, size: payload.count) { [token] transaction in
        try transaction.add(
          payload, to: token, lifetime: settings.messageAge, queueLength: settings.queueLength,
          queueSize: settings.queueSize, totalSize: settings.totalSize)
      } completion: { result in
        switch result {
        case .success(.added): respond(Self.ok, counting: .accepted)
        case .success(.noSuchChannel): respond(Self.invalidToken, counting: .invalidToken)
        case .success(.full):
          count(.queueFull)
          request.respond(
            429, "The channel's queue is full until its device takes some.", header: ("Retry-After", "60"))
        case .success(.overQuota):
          count(.storageFull)
          request.respond(
            429, "The queues of this user or app have their share of channels.total_size.",
            header: ("Retry-After", "60"))
        case .failure(let error):
          count(.unavailable)
          request.respond(error.status, error.message, header: error.header)
        }
      }
    }
  }

  private func checkToken() throws(LocalRequestError) {
    let url = try request.header(SallyportHeader.pingURL.lowercaseName).map { text throws(LocalRequestError) in
      try PingAddress(text)
    }
    channelWriter.registryWriter.read(for: request.loop, from: request.requester) { [token] in
      try $0.channel(token)
    } completion: { result in
      request.catchingErrors { () throws(LocalRequestError) in
        guard let channel = try result.get() else { return respond(Self.invalidToken) }
        guard let url else { return respond(Self.ok) }
        try url.checkRules(for: channel.device, under: gateway.snapshot, registryCache: gateway.control.registryCache)
        updateChannel { [token] in try $0.registerPing(url.text, for: $1, token: token) }
      }
    }
  }

  private func close() {
    updateChannel(freesRoom: true) { try $0.close($1) }
  }

  /// Runs `job` on the token's channel, and responds with whether there is one.
  private func updateChannel(
    freesRoom: Bool = false, _ job: @escaping @Sendable (ChannelTransaction, Channel) throws -> Void
  ) {
    channelWriter.write(for: request.loop, from: request.requester, freesRoom: freesRoom) { [token] transaction in
      guard let channel = try transaction.channel(token) else { return false }
      try job(transaction, channel)
      return true
    } completion: { result in
      request.catchingErrors { () throws(LocalRequestError) in respond(try result.get() ? Self.ok : Self.invalidToken) }
    }
  }

  private func respond(_ code: String, counting result: ChannelStatistics.NotifyResult? = nil) {
    if let result { count(result) }
    request.respond(type: "text/plain", body: Bytes(), headers: [("X-Good-GNP-Code", code)])
  }

  private func count(_ result: ChannelStatistics.NotifyResult) {
    channelWriter.statistics.withLock { $0.notifications[result, default: 0] += 1 }
  }
}
