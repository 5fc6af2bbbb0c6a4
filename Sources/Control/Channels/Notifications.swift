import SallyportConfiguration
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// `/GNP1.0` on the backend listener, where application servers use their channels.
struct Notifications {
  private static let ok = "100 OK"
  private static let invalidToken = "402 Invalid Token"

  private let call: LocalRequest
  private let gateway: any RunningGateway
  private let channelWriter: ChannelWriter
  private let token: ChannelToken

  static func serve(_ call: LocalRequest, on gateway: any RunningGateway) throws(LocalRequestError) {
    let token = ChannelToken(call.field("x-good-gnp-token") ?? "")
    let notifications = Notifications(
      call: call, gateway: gateway, channelWriter: try gateway.control.requiredChannelWriter(), token: token)
    switch (call.method, call.parameter("method")) {
    case (.post, "notify"): notifications.notify()
    case (.get, "checkToken"), (.post, "checkToken"): try notifications.checkToken()
    case (.get, "close"), (.post, "close"): notifications.close()
    default:
      throw LocalRequestError(400, "Send POST with ?method=notify or ?method=close, or GET with ?method=checkToken.")
    }
  }

  private func notify() {
    let settings = gateway.snapshot.configuration.channels
    let token = token
    var call = call
    call.onFailure = { if $0.status == 413 { count(.tooLarge) } }
    call.readBytes(upTo: settings.payloadSize) { payload in
      channelWriter.write(for: call.loop, size: payload.count) { change in
        try change.add(
          payload, to: token, lifetime: settings.messageAge, queueLength: settings.queueLength,
          queueSize: settings.queueSize)
      } completion: { result in
        switch result {
        case .success(.added): answer(Self.ok, counting: .accepted)
        case .success(.noSuchChannel): answer(Self.invalidToken, counting: .invalidToken)
        case .success(.full):
          count(.queueFull)
          call.answer(429, "The channel's queue is full until its device takes some.", field: ("Retry-After", "60"))
        case .failure(let error):
          count(.unavailable)
          call.answer(error.status, error.sentence, field: error.field)
        }
      }
    }
  }

  private func checkToken() throws(LocalRequestError) {
    let url = try call.field("sallyport-ping-url").map { text throws(LocalRequestError) in try PingAddress(text) }
    channelWriter.registryWriter.read(for: call.loop) { [token] in
      try $0.channel(token)
    } completion: { result in
      call.answerFailure { () throws(LocalRequestError) in
        guard let channel = try result.get() else { return answer(Self.invalidToken) }
        guard let url else { return answer(Self.ok) }
        try url.checkRules(for: channel.device, under: gateway.snapshot, registryCache: gateway.control.registryCache)
        change { [token] in try $0.registerPing(url.text, for: $1, token: token) }
      }
    }
  }

  private func close() {
    change { try $0.close($1) }
  }

  private func change(_ job: @escaping @Sendable (ChannelTransaction, Channel) throws -> Void) {
    channelWriter.write(for: call.loop) { [token] change in
      try change.channel(token).map { try job(change, $0) } != nil
    } completion: { result in
      call.answerFailure { () throws(LocalRequestError) in answer(try result.get() ? Self.ok : Self.invalidToken) }
    }
  }

  private func answer(_ code: String, counting result: ChannelStatistics.Notification? = nil) {
    if let result { count(result) }
    call.answer(type: "text/plain", body: Bytes(), fields: [("X-Good-GNP-Code", code)])
  }

  private func count(_ result: ChannelStatistics.Notification) {
    channelWriter.statistics.withLock { $0.notifications[result, default: 0] += 1 }
  }
}
