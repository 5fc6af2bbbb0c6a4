import SallyportDeviceProtocol
import SallyportPolicy
import SallyportRegistry

/// `GET /api/v1/channels`: the push channels, oldest first. It shows no token, and no ping address, which may hold one.
enum ChannelAPI {
  private struct Entry: Encodable, Sendable {
    let id: String
    let name: String?
    let device: String
    let user: String?
    let app: String?
    let created: Timestamp
    let isConnected: Bool
    let acceptedMessages: Int
    let queuedMessages: Int
    let queuedBytes: Int
    let hasPingAddress: Bool
    let pingFailure: Int?

    init(_ channel: Channel, of owner: RegisteredDevice?, isConnected: Bool) {
      id = "\(channel.number)"
      name = channel.name
      created = Timestamp(unixTime: channel.created)
      device = channel.device
      user = owner?.user
      app = owner?.app
      self.isConnected = isConnected
      acceptedMessages = channel.lastID
      queuedMessages = channel.queuedCount
      queuedBytes = channel.queuedBytes
      hasPingAddress = channel.hasPingAddress
      pingFailure = channel.pingFailure
    }
  }

  static func list(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let page = try request.pageRequest()
    let last = try request.number("after") ?? 0
    let channelWriter = try gateway.control.requiredChannelWriter()
    let user = request.parameter("user")
    let device = request.parameter("device")
    let registryCache = gateway.control.registryCache
    channelWriter.registryWriter.read(respondingTo: request) { registry in
      let owners: [String?] =
        user.map { registryCache.deviceIDs(of: $0).filter { device == nil || $0 == device } } ?? [device]
      let channels = try owners.flatMap { try registry.channels(device: $0, after: last, limit: page.limit) }
      let entries = channels.sorted { $0.number < $1.number }.prefix(page.limit).map {
        Entry(
          $0, of: registryCache.device($0.device)?.device,
          isConnected: channelWriter.dispatcher.hasSubscribers($0.number)
        )
      }
      return Page("channels", entries, for: page, id: \.id)
    }
  }
}
