import FoundationEssentials
import SallyportClient
import SallyportDeviceProtocol

/// The push channels of a simulation, with the messages that their devices have not acknowledged.
@NetworkActor final class SimulatedChannels {
  struct Channel {
    let token: String
    let name: String?
    let device: String
    /// The reasons that have yet to be sent.
    var pingFailures: [Int] = []
    fileprivate var messages: [(id: Int, payload: Data)] = []
    fileprivate var lastID = 0
    /// The event that ends the channel's streams, once it is closed.
    fileprivate var closing: ServerSentEvent?

    mutating func append(_ payload: Data) {
      lastID += 1
      messages.append((lastID, payload))
    }

    mutating func close(with event: ServerSentEvent = .channelClosed) {
      closing = closing ?? event
      messages = []
    }
  }

  /// Every channel that was ever opened, so that an index stays valid.
  private var channels: [Channel] = []
  /// The devices that are sent nothing for now, such as blocked ones.
  private var inactiveDevices: Set<String> = []
  private let changed = LoopCondition()

  nonisolated init() {}

  // MARK: What the test does

  /// Waits until a channel of that name is open, and changes all that are.
  func change(named name: String, _ change: (inout Channel) -> Void) async throws {
    try await changed.wait { !openChannels(named: name).isEmpty }
    for index in openChannels(named: name) { change(&channels[index]) }
    changed.notify()
  }

  func waitUntilHandled(named name: String) async throws {
    try await changed.wait { openChannels(named: name).allSatisfy { channels[$0].messages.isEmpty } }
  }

  /// Holds back the events of devices that may not use the gateway, and closes the channels of those that are gone.
  func follow(_ registry: SimulatedRegistry) {
    inactiveDevices = Set(registry.devices.filter { registry.state(of: $0) != .active }.map(\.id))
    let gone = Set(registry.devices.filter { $0.isWiped || $0.isForgotten }.map(\.id))
    for index in channels.indices where gone.contains(channels[index].device) {
      channels[index].close(with: .channelClosedByWipe)
    }
    changed.notify()
  }

  // MARK: What a device asks for

  /// Opens a channel, and returns its token.
  func open(named name: String?, for device: String) -> String {
    let token = "simulated-channel-\(channels.count + 1)"
    channels.append(Channel(token: token, name: name, device: device))
    changed.notify()
    return token
  }

  /// Closes a channel, and returns the number of messages that it held.
  func close(_ token: String, of device: String) throws(ClientError) -> Int {
    let index = try index(of: token, for: device)
    defer {
      channels[index].close()
      changed.notify()
    }
    return channels[index].messages.count
  }

  /// Frees the messages up to an id, and returns their number.
  func acknowledge(upTo id: Int, in token: String, of device: String) throws(ClientError) -> Int {
    let index = try index(of: token, for: device)
    let count = channels[index].messages.count { $0.id <= id }
    channels[index].messages.removeFirst(count)
    changed.notify()
    return count
  }

  /// Sends a channel's events until either end closes it.
  func sendEvents(of token: String, for device: String, after lastID: Int, on exchange: SimulatedExchange) async throws
  {
    let index = try index(of: token, for: device)
    try exchange.sendHead(status: 200)
    var sentID = lastID
    var hasNews: Bool { channels[index].lastID > sentID || !channels[index].pingFailures.isEmpty }
    while channels[index].closing == nil {
      try await changed.wait { channels[index].closing != nil || (hasNews && !inactiveDevices.contains(device)) }
      let channel = channels[index]
      var events = channel.messages.filter { $0.id > sentID }.map {
        ServerSentEvent(.message, id: "\($0.id)", data: Array($0.payload.base64EncodedData()))
      }
      events += channel.pingFailures.map { ServerSentEvent(.pingFailed, data: Array("\($0)".utf8)) }
      sentID = channel.lastID
      channels[index].pingFailures = []
      try await exchange.write(Data(events.flatMap(\.bytes)))
    }
    try await exchange.write(Data(channels[index].closing?.bytes ?? []))
    try exchange.end()
  }

  private func openChannels(named name: String) -> [Int] {
    channels.indices.filter { channels[$0].name == name && channels[$0].closing == nil }
  }

  private func index(of token: String, for device: String) throws(ClientError) -> Int {
    guard let index = channels.firstIndex(where: { $0.token == token && $0.device == device && $0.closing == nil })
    else { throw ClientError(.refused, "The device has no such channel.", gatewayStatus: 404) }
    return index
  }
}
