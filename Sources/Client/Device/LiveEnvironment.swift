import FoundationEssentials
import SallyportCrypto
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportSecureStore
import SallyportTransport
import SallyportWire

// The loop, connection, store and cryptography behind `DeviceCore`'s protocols.

extension DeviceEnvironment {
  @NetworkActor init(
    through client: GatewayClient, proxy: URL?, store: SecureStore, appVersion: String?,
    keyStorage: KeyStorage = .automatic
  ) {
    self.init(
      scheduler: LoopScheduler(by: client.clock), transport: GatewayTransport(client, proxy: proxy),
      storage: DeviceFiles(in: store), passwords: DevicePasswords(store: store, keyStorage: keyStorage),
      keys: OpenSSLKeys(), appVersion: appVersion, libraryVersion: Device.libraryVersion,
      machine: .local)
    inspector = client.simulator?.inspector ?? LocalMachine(storeAt: store.directory)
  }
}

/// Runs a device on the client's loop. Its timers are the system's in a simulation too, where a device must reconnect
/// without the test moving the clock.
@NetworkActor private final class LoopScheduler: @NetworkActor DeviceScheduler {
  private let clock: any ClientClock

  init(by clock: any ClientClock) {
    self.clock = clock
  }

  var date: Date { clock.date }
  var now: Instant { .now }

  func random(in range: ClosedRange<Int>) -> Int { .random(in: range) }
  func makeTimer() -> any DeviceTimer { LoopTimer() }

  func spawn(_ body: nonisolated(nonsending) @escaping () async -> Void) -> Task<Void, Never> {
    Task { await body() }
  }

  func makeThreadSafe(_ action: @escaping () -> Void) -> @Sendable () -> Void {
    let onLoop: @NetworkActor @Sendable () -> Void = { action() }
    return { Task { @NetworkActor in onLoop() } }
  }

  func runBlocking<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
    try await blocking(work)
  }
}

extension LoopTimer: @NetworkActor DeviceTimer {
  package func start(after delay: Duration, action: @escaping () -> Void) {
    start(after: Interval(delay), action: action)
  }
}

/// Makes a device's calls through a `GatewayClient`.
@NetworkActor final class GatewayTransport: @NetworkActor DeviceTransport {
  private let client: GatewayClient
  private let proxy: URL?

  init(_ client: GatewayClient, proxy: URL? = nil) {
    self.client = client
    self.proxy = proxy
  }

  var localAddresses: Set<IPAddress> { (try? IPAddress.interfaceAddresses()) ?? [] }

  func use(_ enrolment: DeviceEnrolment?) {
    guard let enrolment else { return client.change(to: Gateway(urls: []), as: nil) }
    client.change(
      to: Gateway(urls: enrolment.gateways, trust: Trust(enrolment.trust), proxy: proxy),
      as: .certificate(enrolment.certificate, key: enrolment.key))
  }

  func trust(_ authorities: TrustedAuthorities) { client.trust(Trust(authorities)) }
  func close() { client.close() }

  func wouldAcceptGateway(under authorities: TrustedAuthorities) -> Bool {
    client.wouldAcceptGateway(under: Trust(authorities))
  }

  func send(_ body: Data?, to endpoint: DeviceEndpoint) async throws -> Data {
    try await client.call(endpoint, body: body)
  }

  @NetworkActor func send(_ body: Data, to endpoint: DeviceEndpoint, at registration: EscrowContact.Registration)
    async throws -> Data
  {
    let gateway = Gateway(
      urls: registration.gateways.compactMap { URL(string: $0) },
      trust: Trust(pem: registration.authorities, includesSystem: registration.trustsSystem), proxy: proxy)
    let anonymous = GatewayClient(to: gateway, as: nil, simulator: client.simulator)
    defer { anonymous.close() }
    return try await anonymous.call(endpoint, body: body)
  }

  @NetworkActor func openEventStream(at endpoint: DeviceEndpoint, query: String?, lastEventID: Int?) async throws
    -> any EventStreamBody
  {
    var headers: HeaderFields = ["Accept": ServerSentEvent.mediaType]
    headers["Last-Event-ID"] = lastEventID.map { "\($0)" }
    return try await client.open(endpoint, query: query, headers: headers)
  }
}

extension ClientExchange: @NetworkActor EventStreamBody {}

extension Trust {
  init(_ authorities: TrustedAuthorities) {
    self.init(pem: authorities.pem, includesSystem: authorities.includesSystem)
  }
}

extension TrustedAuthorities {
  init(_ trust: Trust) {
    self.init(pem: trust.pem, includesSystem: trust.includesSystem)
  }
}

private struct OpenSSLKeys: DeviceKeys {
  func makeKey() throws -> (key: String, csr: String) {
    let key = try PrivateKey()
    return (try key.pem(), try CertificateRequest(for: key).pem())
  }

  func expiry(ofCertificate certificate: String, key: String) throws -> Date {
    Date(timeIntervalSince1970: Double(try CertifiedKey(certificate: certificate, key: key).leaf.expiry))
  }
}
