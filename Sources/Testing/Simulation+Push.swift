public import FoundationEssentials
import SallyportClient

// What an app's server does with a push channel. A channel is named as in `PushChannel.init`. Each call waits until a
// device has opened a channel of that name, so a test needn't know when its app does that.

extension Simulation {
  /// Pushes a message to the channel. As at a real gateway, it is kept until the app has handled it.
  /// - Throws: `ClientError` with the code `cancelled` if the task is cancelled, as by a test's time limit.
  public func push(_ message: Data, channel name: String = "default") async throws {
    try await simulator.channels.change(named: name) { $0.append(message) }
  }

  /// Pushes a text, as UTF-8.
  /// - Throws: `ClientError` with the code `cancelled` if the task is cancelled, as by a test's time limit.
  public func push(_ text: String, channel name: String = "default") async throws {
    try await push(Data(text.utf8), channel: name)
  }

  /// Returns once the app has handled every message that was pushed to the channel, which it shows by asking for the
  /// next event.
  /// - Throws: `ClientError` with the code `cancelled` if the task is cancelled, as by a test's time limit.
  public func waitUntilPushesAreHandled(channel name: String = "default") async throws {
    try await simulator.channels.waitUntilHandled(named: name)
  }

  /// Sends the app the event `pingFailed`, with a reason from 600 to 605.
  /// - Throws: `ClientError` with the code `cancelled` if the task is cancelled, as by a test's time limit.
  public func failPing(reason: Int = 600, channel name: String = "default") async throws {
    try await simulator.channels.change(named: name) { $0.pingFailures.append(reason) }
  }

  /// Closes the channel, as the app's server can. Messages that the device has not been sent are dropped.
  /// - Throws: `ClientError` with the code `cancelled` if the task is cancelled, as by a test's time limit.
  public func closeChannel(_ name: String = "default") async throws {
    try await simulator.channels.change(named: name) { $0.close() }
  }
}
