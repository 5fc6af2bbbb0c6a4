import FoundationEssentials
import SallyportCrypto
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportSecureStore
import SallyportTransport
import SallyportWire

// The real loop, connection, store and cryptography behind `DeviceCore`'s protocols.

extension DeviceEnvironment {
  @NetworkActor init(through client: GatewayClient, proxy: URL?, store: SecureStore, appVersion: String?) {
    self.init(
      scheduler: LoopScheduler(), transport: GatewayTransport(client, proxy: proxy), storage: DeviceFiles(in: store),
      keys: OpenSSLKeys(), appVersion: appVersion, libraryVersion: Device.libraryVersion, machine: .local)
  }
}

/// Runs a device on the client's loop, by the system's clocks.
@NetworkActor private final class LoopScheduler: @NetworkActor DeviceScheduler {
  var date: Date { Date() }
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

/// A device's records in its secure store.
struct DeviceFiles: DeviceStorage {
  private static let key = "device"

  private let store: SecureStore
  private let enrolments: KeyValueStore<DeviceEnrolment>
  private let activations: KeyValueStore<PendingActivation>
  private let contacts: KeyValueStore<GatewayContact>

  init(in store: SecureStore) {
    self.store = store
    enrolments = KeyValueStore("enrolment", in: store)
    activations = KeyValueStore("activation", in: store)
    contacts = KeyValueStore("contact", in: store)
  }

  var directory: String { store.directory }

  func unlock(password: String) throws { try store.unlock(password: password) }
  func lock() { store.lock() }
  func wipe() throws { try store.wipe() }
  func indicatesWipe(_ error: any Error) -> Bool { (error as? SecureStoreError)?.kind == .wiped }

  func revokeSavedKey() -> Bool {
    // If it can't be removed, each later unlock with it is undone in the same way.
    if store.hasSavedKey { try? store.removeSavedKey() }
    return store.wasUnlockedWithSavedKey
  }

  func enrolment() throws -> DeviceEnrolment? { try enrolments.value(for: Self.key) }
  func updateEnrolment(_ change: (inout DeviceEnrolment?) -> Void) throws { try enrolments.update(Self.key, change) }
  func contact() throws -> GatewayContact? { try contacts.value(for: Self.key) }
  func setContact(_ contact: GatewayContact) throws { try contacts.update(Self.key) { $0 = contact } }
  func removeContact() throws { try contacts.removeAll() }

  func updatePendingActivation(_ change: (inout PendingActivation?) -> Void) throws {
    try activations.update(Self.key, change)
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
