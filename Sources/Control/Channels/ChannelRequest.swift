import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// An active device's request to one of the push channel endpoints.
struct ChannelRequest {
  let request: LocalRequest
  /// The device's id.
  let device: String
  let channelWriter: ChannelWriter

  func open(under configuration: Configuration, rateLimits: DeviceRateLimits) throws(LocalRequestError) {
    guard let host = configuration.channelHost else {
      throw LocalRequestError(404, "The gateway has no backend listener, so no server could send to a channel.")
    }
    let limit = configuration.channels.perDevice
    try rateLimits.admitOpening(by: device, limit: limit)
    request.read(OpenChannelRequest.self) { body throws(LocalRequestError) in
      let name = try body.name?.name(of: "name")
      write(freesRoom: false) { [device] transaction -> Result<OpenChannelResponse, LocalRequestError> in
        guard let token = try transaction.openChannel(for: device, named: name, limit: limit) else {
          return .failure(LocalRequestError(429, "A device may have at most \(limit) channels. Close one."))
        }
        return .success(OpenChannelResponse(token: token.text, host: host))
      } then: {
        request.respond(json: $0)
      }
    }
  }

  func sendEvents(of token: ChannelToken, among eventStreams: EventStreams) throws(LocalRequestError) {
    let text = request.header("last-event-id") ?? ""
    guard let id = text.isEmpty ? 0 : text.utf8Span.span.decimalValue else {
      throw LocalRequestError(400, "The Last-Event-ID must be the id of a message.")
    }
    EventStream.open(token, after: id, of: device, respondingTo: request, at: channelWriter, among: eventStreams)
  }

  func acknowledge(in token: ChannelToken) {
    request.read(AcknowledgementRequest.self) { acknowledgement throws(LocalRequestError) in
      guard let id = acknowledgement.id, id >= 0 else {
        throw LocalRequestError(400, "The id must be that of a message.")
      }
      acknowledge(upTo: id, in: token, freedSoFar: 0)
    }
  }

  func close(_ token: ChannelToken) {
    free(in: token) { transaction, channel in
      try transaction.close(channel)
      return CloseChannelResponse(dropped: channel.queuedCount)
    } then: {
      request.respond(json: $0)
    }
  }

  /// Removes the acknowledged messages a batch at a time, and responds after the last.
  private func acknowledge(upTo id: Int, in token: ChannelToken, freedSoFar: Int) {
    free(in: token) { transaction, channel in
      try transaction.acknowledge(upTo: id, in: channel)
    } then: { removal in
      channelWriter.statistics.withLock { $0.acknowledged += removal.count }
      let freed = freedSoFar + removal.count
      guard removal.isComplete else { return acknowledge(upTo: id, in: token, freedSoFar: freed) }
      request.respond(json: AcknowledgementResponse(freed: freed))
    }
  }

  /// Runs a job that frees room on the token's channel, if that is the device's own.
  private func free<Value: Sendable>(
    in token: ChannelToken, _ job: @escaping @Sendable (ChannelTransaction, Channel) throws -> Value,
    then proceed: @escaping (Value) -> Void
  ) {
    write(freesRoom: true) { [device] transaction -> Result<Value, LocalRequestError> in
      guard let channel = try transaction.channel(token), channel.device == device else {
        return .failure(.noSuchChannel)
      }
      return .success(try job(transaction, channel))
    } then: {
      proceed($0)
    }
  }

  /// Runs a job, and proceeds with its value or responds with its failure.
  private func write<Value: Sendable>(
    freesRoom: Bool, _ job: @escaping @Sendable (ChannelTransaction) throws -> Result<Value, LocalRequestError>,
    then proceed: @escaping (Value) -> Void
  ) {
    channelWriter.write(for: request.loop, from: request.requester, freesRoom: freesRoom, job) { [request] result in
      request.catchingErrors { () throws(LocalRequestError) in proceed(try result.get().get()) }
    }
  }
}

extension LocalRequestError {
  /// The error for an unknown channel. Another device's channel gets it too, so nobody learns whether a token is real.
  fileprivate static var noSuchChannel: LocalRequestError { LocalRequestError(404, "This device has no such channel.") }
}

extension Channel? {
  func owned(by device: String) throws(LocalRequestError) -> Channel {
    guard let self, self.device == device else { throw .noSuchChannel }
    return self
  }
}

extension Configuration {
  /// The host and port to which application servers send. A listener on all addresses uses its certificate's name.
  fileprivate var channelHost: String? {
    channels.host
      ?? backend.map { backend in
        let named =
          backend.credential?.leaf.hosts.first
          ?? (backend.listen.address.scope == .unspecified ? credential.leaf.hosts.first : nil)
        return Endpoint(named ?? .address(backend.listen.address), port: backend.listen.port).description
      }
  }
}
