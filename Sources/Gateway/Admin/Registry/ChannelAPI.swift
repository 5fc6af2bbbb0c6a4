import SallyportPolicy
import SallyportRegistry

/// `GET /api/v1/channels`: oldest first. It shows no token, and no ping address, which may hold one.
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

    init(_ channel: Channel, of owner: Device?, isConnected: Bool) {
      (id, name, created) = ("\(channel.number)", channel.name, Timestamp(unixTime: channel.created))
      (device, user, app, self.isConnected) = (channel.device, owner?.user, owner?.app, isConnected)
      (acceptedMessages, queuedMessages, queuedBytes) = (channel.lastID, channel.queuedCount, channel.queuedBytes)
      (hasPingAddress, pingFailure) = (channel.hasPingAddress, channel.pingFailure)
    }
  }

  static func list(_ call: Call, from gateway: Gateway) throws(CallError) {
    let (page, last, office) = try (call.pageRequest(), call.number("after") ?? 0, gateway.shared.requiredPostOffice())
    let (user, device, roster) = (call.parameter("user"), call.parameter("device"), gateway.shared.roster)
    office.registrar.read(answering: call) { registry in
      let owners: [String?] = user.map { roster.deviceIDs(of: $0).filter { device == nil || $0 == device } } ?? [device]
      let channels = try owners.flatMap { try registry.channels(device: $0, after: last, limit: page.limit) }
      let entries = channels.sorted { $0.number < $1.number }.prefix(page.limit).map {
        Entry($0, of: roster.device($0.device)?.device, isConnected: office.deliveries.isListenedTo($0.number))
      }
      return Page("channels", entries, for: page, id: \.id)
    }
  }
}
