import FoundationEssentials
import Glibc
import SallyportBroker
import SallyportCrypto
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(1))) final class BrokerTests: Sendable {
  let scratch: Scratch
  let broker: Broker

  init() throws {
    scratch = try Scratch()
    // The path is longer than a socket's address can be.
    broker = Broker(directory: scratch.path(String(repeating: "b", count: 120)))
  }

  var names: [String] { (try? FileManager.default.contentsOfDirectory(atPath: broker.directory)) ?? [] }

  /// A listener that acknowledges each request, and says why if it can't read one.
  func listen() throws -> BrokerListener {
    try BrokerListener(at: broker) { connection in
      do {
        _ = try await connection.receive(BrokerRequest.self)
        try await connection.send(BrokerReply.success(Acknowledgement()))
      } catch {
        try? await connection.send(BrokerReply<Acknowledgement>.refusal(BrokerRefusal(.malformed, message: "\(error)")))
      }
    }
  }

  func connect(to listener: BrokerListener) throws -> BrokerConnection {
    try #require(try broker.connect(to: listener.instance, timeout: .seconds(30)))
  }

  @Test func anAppIsFoundInItsRolesUntilItEnds() async throws {
    var listener: BrokerListener? = try listen()
    let instance = try #require(listener?.instance)
    try listener?.publish([.voucher, .delegate(app: "../mail")])
    #expect(try broker.instances(of: .delegate(app: "../mail")) == [instance])
    #expect(try broker.instances(of: .follower(ofDelegate: "../mail")) == [])
    try listener?.publish([.voucher])
    #expect(broker.hasInstance(of: .voucher) && !broker.hasInstance(of: .delegate(app: "../mail")))

    let connection = try connect(to: #require(listener))
    #expect(connection.peer.id == getpid())
    _ = try await connection.ask(BrokerRequest.authenticate, for: Acknowledgement.self)
    listener = nil
    #expect(names == [])
    #expect(try broker.connect(to: instance, timeout: .zero) == nil)
  }

  @Test func whatAKilledAppHasLeftIsRemovedByTheNext() throws {
    let running = try listen()
    try running.publish([.voucher])
    let kept = Set(names)
    for name in ["killed", "killed.role", "other.role"] {
      try Data().write(to: URL(filePath: "\(broker.directory)/\(name)"))
    }
    let next = try listen()
    #expect(Set(names) == kept.union([next.instance]))
    withExtendedLifetime(running) {}
  }

  @Test func aFolderThatOthersCanEnterOrHaveRedirectedIsRefused() throws {
    try scratch.run("mkdir -m 750 open && mkdir -m 700 closed && ln -s closed link")
    for name in ["open", "link"] {
      let broker = Broker(directory: scratch.path(name))
      #expect(throws: BrokerError.self) { try broker.instances(of: .voucher) }
      #expect(throws: BrokerError.self) { try BrokerListener(at: broker) { _ in } }
    }
    #expect(try Broker(directory: scratch.path("closed")).instances(of: .voucher) == [])
  }

  @Test(arguments: [
    ([0, 0, 128, 1], "tooLarge"), ([0, 0, 0, 0], "malformed"), ([0, 0, 0, 2, 123, 125], "malformed"),
  ])
  func aBadFrameIsRefusedAtOnce(bytes: [UInt8], error: String) async throws {
    let listener = try listen()
    let connection = try connect(to: listener)
    try bytes.withUnsafeBytes { try connection.write(bytes: $0) }
    let reply = try await connection.receive(BrokerReply<Acknowledgement>.self)
    #expect(reply == .refusal(BrokerRefusal(.malformed, message: error)))
    withExtendedLifetime(listener) {}
  }

  @Test func connectionsBeyondTheLimitAreToldSo() async throws {
    let (held, release) = AsyncStream<Void>.makeStream()
    let waiter = Task { for await _ in held {} }
    let listener = try BrokerListener(at: broker) { _ in await waiter.value }
    let open = try (0..<BrokerListener.connectionLimit).map { _ in try connect(to: listener) }
    await #expect(throws: BrokerRefusal(.busy)) {
      try await self.connect(to: listener).ask(BrokerRequest.authenticate, for: Acknowledgement.self)
    }
    release.finish()
    await #expect(throws: BrokerError.closed) { try await open[0].receive(Acknowledgement.self) }
    withExtendedLifetime(listener) {}
  }

  @Test func aSilentPeerTimesOut() async throws {
    let listener = try BrokerListener(at: broker) {
      _ = try? await $0.whileOpen { try await Task.sleep(for: .seconds(60)) }
    }
    let connection = try connect(to: listener)
    connection.timeout = .milliseconds(20)
    await #expect(throws: BrokerError.timedOut) { try await connection.receive(Acknowledgement.self) }
    withExtendedLifetime(listener) {}
  }

  @Test func theLargestContentFitsItsMessage() throws {
    let name = String(repeating: "\u{1}", count: ServiceContent.nameLimit - 3)
    let content = ServiceContent(
      parameters: Data(repeating: 255, count: ServiceContent.parametersLimit),
      files: (0..<ServiceContent.fileLimit).map { .init(name: "\(name)\($0)", size: 1 << 40) })
    let request = PeerRequest.call(service: .init(id: "id", version: "1"), method: name, content: content)
    #expect(try BrokerFrame.encode(request).count > ServiceContent.parametersLimit)
  }

  @Test func eachEndOfTLSLearnsTheOthersCertificate() async throws {
    let server = try CertificateTemplate(.client, commonName: "server", days: 1).issue()
    let client = try CertificateTemplate(.client, commonName: "client", days: 1).issue()
    let listener = try BrokerListener(at: broker) { connection in
      try? await connection.perform {
        let name = try connection.startTLS(presenting: server, isServer: true).commonName
        try connection.write(BrokerRefusal(.failed, message: name))
      }
    }
    let connection = try connect(to: listener)
    #expect(
      try await connection.perform { try connection.startTLS(presenting: client, isServer: false).commonName }
        == "server")
    #expect(try await connection.receive(BrokerRefusal.self).message == "client")
    withExtendedLifetime(listener) {}
  }
}
