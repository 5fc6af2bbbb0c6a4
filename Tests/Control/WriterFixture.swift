import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import TestSupport
import Testing

@testable import SallyportConfiguration
@testable import SallyportControl

/// The control plane's writers on an SQLite file of their own. Jobs only queue up until `run` is called.
final class WriterFixture {
  private struct Discard: LogSink {
    func write(_ lines: [UInt8]) {}
  }

  let loop: EventLoop
  let registryWriter: RegistryWriter
  let channelWriter: ChannelWriter
  /// A second connection, for the test's own thread.
  let registry: Registry
  private let scratch: Scratch

  init() throws {
    scratch = try Scratch()
    let location: RegistryLocation = .file(scratch.path("a.db"))
    let cache = RegistryCache()
    loop = try EventLoop()
    registryWriter = try RegistryWriter(
      at: location, assertions: Configuration.Assertions(issuer: "a", lifetime: 300, rotation: 86400),
      registryCache: cache, diagnostics: DiagnosticLog(to: Discard()))
    channelWriter = ChannelWriter(at: registryWriter, registryCache: cache)
    registry = try Registry(at: location)
  }

  /// Starts the writer's thread, and runs completions until one stops the loop.
  func run() throws {
    try registryWriter.start(workers: Workers(all: [], mainLoop: loop), dispatcher: channelWriter.dispatcher)
    loop.run()
  }

  /// Makes a device with one channel, and queues messages of these sizes in it.
  func makeChannel(of user: String, holding sizes: [Int]) throws -> Channel {
    try registry.write { try $0.save(RegisteredDevice(id: user, user: user, groups: [], app: "mail", activated: 0)) }
    let channel = try registry.writeChannels(under: QueueQuota { _ in nil }) { transaction -> Channel? in
      guard let token = try transaction.openChannel(for: user, named: nil, limit: 10) else { return nil }
      for size in sizes {
        _ = try transaction.add(
          [UInt8](repeating: 0, count: size), to: token, lifetime: 60, queueLength: 100, queueSize: 1 << 30,
          totalSize: 1 << 30)
      }
      return try transaction.channel(token)
    }
    return try #require(channel)
  }
}
