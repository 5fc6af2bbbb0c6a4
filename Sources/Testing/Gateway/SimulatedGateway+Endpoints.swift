import FoundationEssentials
import SallyportClient
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportWire

// The gateway's own endpoints, which devices call.

extension SimulatedGateway {
  func serveEndpoint(_ head: RequestHead, from device: SimulatedRegistry.Device?, on exchange: SimulatedExchange)
    async throws
  {
    let segments = String(head.path).halves(at: "?").0.split(separator: "/").dropFirst(2).map(String.init)
    guard let endpoint = DeviceEndpoint(segments: segments) else {
      throw ClientError(.refused, "The gateway has no such endpoint.", gatewayStatus: 404)
    }
    let body = try await exchange.readBody()
    func request<Body: Decodable>(_: Body.Type) throws -> Body { try JSONDecoder().decode(Body.self, from: body) }
    func knownDevice() throws -> SimulatedRegistry.Device {
      guard let device else {
        throw ClientError(.unauthenticated, "This needs an activated device.", gatewayStatus: 403)
      }
      return device
    }
    func activeDevice() throws -> String {
      try registry.requireActive(knownDevice())
      return try knownDevice().id
    }

    switch endpoint {
    case .activate:
      try await exchange.respond(json: registry.activate(request(ActivationRequest.self)))
    case .login:
      try await exchange.respond(json: registry.login(request(LoginRequest.self), as: device))
      channels.follow(registry)
    case .vouch: throw ClientError(.refused, "The gateway has no such endpoint.", gatewayStatus: 404)
    case .routes:
      try await exchange.respond(json: RoutesResponse(routes: SimulatedRegistry.routes))
    case .configuration:
      let view = try registry.view(of: registry.record(machine.claims(), of: knownDevice()), at: clock.date)
      guard HeaderFields(head.fields)["Accept"] == ServerSentEvent.mediaType else {
        return try await exchange.respond(json: view)
      }
      // No later view follows on the stream. After each change, `synchronize` has the device ask again.
      try exchange.sendHead(status: 200)
      try await exchange.write(Data(ServerSentEvent(.configuration, data: Array(JSONEncoder().encode(view))).bytes))
      try await exchange.waitUntilClosed()
    case .renew:
      try await exchange.respond(
        json: EnrolmentResponse(device: knownDevice().id, certificate: knownDevice().certificate))
    case .unlock:
      try registry.unlock(knownDevice(), with: request(UnlockRequest.self))
      channels.follow(registry)
      try await exchange.respond(json: DeviceIDResponse(device: knownDevice().id))
    case .storePassword:
      try await exchange.respond(json: StorePasswordResponse(policy: registry.settings.passwordPolicy))
    case .escrow:
      let escrow = try request(KeyEscrow.self)
      try registry.change(knownDevice()) { $0.escrow = escrow }
      try await exchange.respond(json: DeviceIDResponse(device: knownDevice().id))
    case .recover:
      try await exchange.respond(json: registry.recover(request(RecoveryRequest.self)))
      channels.follow(registry)
    case .lockout:
      try await exchange.respond(json: registry.lockout(request(LockoutReport.self)))
      channels.follow(registry)
    case .confirmWipe, .deactivate:
      try registry.change(knownDevice()) { $0.isWiped = true }
      channels.follow(registry)
      try await exchange.respond(json: DeviceIDResponse(device: knownDevice().id))
    case .authToken:
      let challenge = try request(AuthTokenRequest.self).challenge
      let token = try ["simulated-token", activeDevice(), challenge].compactMap(\.self).joined(separator: ".")
      try await exchange.respond(json: AuthTokenResponse(token: token))
    case .openChannel:
      let token = try channels.open(named: request(OpenChannelRequest.self).name, for: activeDevice())
      try await exchange.respond(json: OpenChannelResponse(token: token, host: "\(self.endpoint.host)"))
    case .closeChannel(let token):
      try await exchange.respond(json: CloseChannelResponse(dropped: channels.close(token, of: activeDevice())))
    case .channelEvents(let token):
      let lastID = HeaderFields(head.fields)["Last-Event-ID"].flatMap { Int($0) } ?? 0
      try await channels.sendEvents(of: token, for: activeDevice(), after: lastID, on: exchange)
    case .acknowledge(let token):
      let id = try request(AcknowledgementRequest.self).id ?? 0
      let freed = try channels.acknowledge(upTo: id, in: token, of: activeDevice())
      try await exchange.respond(json: AcknowledgementResponse(freed: freed))
    case .logs(let endpoint): try await exchange.respond(json: serve(endpoint, body: body, from: knownDevice()))
    }
  }
}
