import SallyportConfiguration
import SallyportCrypto
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// A call under `push/channels` from a device in good standing.
struct ChannelRequest {
  private struct Opening: Decodable {
    let name: String?
  }

  private struct Acknowledgement: Decodable {
    private enum CodingKeys: CodingKey {
      case id
    }

    let id: Int?

    /// An event's id is text to those who read it with an `EventSource`.
    init(from decoder: any Decoder) throws {
      let members = try decoder.container(keyedBy: CodingKeys.self)
      id = try (try? members.decode(Int.self, forKey: .id)) ?? Int(members.decode(String.self, forKey: .id))
    }
  }

  let call: LocalRequest
  let caller: DeviceSession
  let device: String
  let channelWriter: ChannelWriter

  func open() throws(LocalRequestError) {
    let configuration = caller.snapshot.configuration
    let attempts = caller.control.rateLimits
    guard let host = configuration.channelHost else {
      throw LocalRequestError(404, "The gateway has no backend listener, so no server could send to a channel.")
    }
    let limit = configuration.channels.perDevice
    try attempts.admitOpening(by: device, limit: limit)
    call.read(Opening.self) { opening throws(LocalRequestError) in
      let name = try opening.name?.name(of: "name")
      write { [device] change -> Result<[String: String], LocalRequestError> in
        guard let token = try change.openChannel(for: device, named: name, limit: limit) else {
          return .failure(LocalRequestError(429, "A device may have at most \(limit) channels. Close one."))
        }
        return .success(["token": token.text, "host": host])
      }
    }
  }

  func sendEvents(of token: ChannelToken) throws(LocalRequestError) {
    let text = call.field("last-event-id") ?? ""
    guard let id = text.isEmpty ? 0 : text.utf8Span.span.decimalValue else {
      throw LocalRequestError(400, "The Last-Event-ID must be the id of a message.")
    }
    EventStream.open(token, after: id, of: device, answering: call, at: channelWriter, among: caller.eventStreams)
  }

  func acknowledge(in token: ChannelToken) {
    call.read(Acknowledgement.self) { acknowledgement throws(LocalRequestError) in
      guard let id = acknowledgement.id, id >= 0 else {
        throw LocalRequestError(400, "The id must be that of a message.")
      }
      write(to: token) { change, channel in
        ["freed": try change.acknowledge(upTo: id, in: channel)]
      } then: { [channelWriter] answer in
        channelWriter.statistics.withLock { $0.acknowledged += answer["freed"] ?? 0 }
      }
    }
  }

  func close(_ token: ChannelToken) {
    write(to: token) { change, channel in
      try change.close(channel)
      return ["dropped": channel.queuedCount]
    }
  }

  private func write(
    to token: ChannelToken, _ job: @escaping @Sendable (ChannelTransaction, Channel) throws -> [String: Int],
    then note: @escaping ([String: Int]) -> Void = { _ in }
  ) {
    write(then: note) { [device] change in
      guard let channel = try change.channel(token), channel.device == device else { return .failure(.noSuchChannel) }
      return .success(try job(change, channel))
    }
  }

  private func write<Answer: Encodable & Sendable>(
    then note: @escaping (Answer) -> Void = { _ in },
    _ job: @escaping @Sendable (ChannelTransaction) throws -> Result<Answer, LocalRequestError>
  ) {
    channelWriter.write(for: call.loop, job) { [call] result in
      call.answerFailure { () throws(LocalRequestError) in
        let answer = try result.get().get()
        note(answer)
        call.answer(json: answer)
      }
    }
  }
}

extension LocalRequestError {
  /// Also for another device's, so that nobody learns whether a token is real.
  fileprivate static var noSuchChannel: LocalRequestError { LocalRequestError(404, "This device has no such channel.") }
}

extension Channel? {
  func owned(by device: String) throws(LocalRequestError) -> Channel {
    guard let self, self.device == device else { throw .noSuchChannel }
    return self
  }
}

extension Configuration {
  /// Where application servers send to. A listener on all addresses goes by its certificate's name.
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
