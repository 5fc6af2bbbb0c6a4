import FoundationEssentials
import SallyportBroker
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportSecureStore
import SallyportTransport

/// A device's place among the other apps of its user on this machine. See docs/local-apps.md.
///
/// It lists the device's roles at the broker, and passes each request to the part that serves it. A device without a role
/// has no socket and no thread.
@NetworkActor final class LocalApps {
  /// The objects that may be released only on the loop.
  private final class Parts {
    weak var runtime: DeviceRuntime?
    var listener: BrokerListener?
  }

  /// How long another app may take over a request that needs neither the user nor the network.
  nonisolated static let requestTimeout = Duration.seconds(10)
  /// The seconds after which a transfer counts as activity again. That is well below the shortest idle time.
  private nonisolated static let transferActivityInterval = 0.25

  nonisolated let store: SecureStore
  nonisolated let clock: any ClientClock
  private nonisolated let published = Locked(DeviceSnapshot())
  private nonisolated let lastTransferActivity = Locked(Date.distantPast)
  private let storedParts = LoopBound<Parts>()
  private let backgroundWorkChanged = LoopCondition()
  private var backgroundWorkCount = 0

  lazy var voucher = VoucherRole(of: self)
  lazy var delegate = DelegateRole(of: self)
  lazy var follower = DelegateFollower(of: self)
  lazy var provider = ProviderRole(of: self)

  nonisolated init(store: SecureStore, clock: any ClientClock) {
    self.store = store
    self.clock = clock
  }

  nonisolated var broker: Broker { Broker(forStoreAt: store.directory) }
  /// The device's state as it was last published, for any thread.
  nonisolated var snapshot: DeviceSnapshot { published.withLock { $0 } }
  var runtime: DeviceRuntime? { parts.runtime }
  /// The name under which other apps reach this one, while it has a role.
  var instance: String? { parts.listener?.instance }

  private var parts: Parts { storedParts.value(madeBy: Parts.init) }

  func attach(_ runtime: DeviceRuntime) {
    parts.runtime = runtime
  }

  // MARK: Roles

  func follow(_ snapshot: DeviceSnapshot) {
    published.withLock { $0 = snapshot }
    do { try publishRoles() } catch { runtime?.note("broker.failed") }
    follower.follow(snapshot)
    delegate.follow(snapshot)
    provider.endForbiddenRequests()
  }

  /// Brings the broker's list of this app's roles up to date.
  func publishRoles() throws(ClientError) {
    let roles = snapshot.state == .wiped ? [] : Set(voucher.roles + delegate.roles + follower.roles + provider.roles)
    if roles.isEmpty || parts.listener?.isOrphaned == true { parts.listener = nil }
    guard !roles.isEmpty else { return }
    do throws(BrokerError) {
      if parts.listener == nil {
        parts.listener = try BrokerListener(at: broker) { [weak self] in await self?.serve($0) }
      }
      try parts.listener?.publish(roles)
    } catch {
      throw ClientError(asking: "the broker", error)
    }
  }

  // MARK: Requests from other apps

  private func serve(_ connection: BrokerConnection) async {
    do {
      switch try await connection.receive(BrokerRequest.self) {
      case .describeVoucher: try await connection.reply(voucher.offerToOthers())
      case .vouch(let request): try await connection.reply(voucher.vouch(for: request, on: connection))
      case .releaseKey(let ticket): try await connection.reply(delegate.key(for: ticket))
      case .delegateUnlocked:
        await follower.delegateUnlocked()
        try await connection.reply(Acknowledgement())
      case .delegateChanged:
        await follower.updateLinks()
        try await connection.reply(Acknowledgement())
      case .delegateLocked(let app):
        follower.delegateLocked(app)
        try await connection.reply(Acknowledgement())
      case .authenticate: try await servePeer(on: connection)
      }
    } catch BrokerError.closed {
      // Nobody is left to tell.
    } catch {
      try? await connection.send(BrokerReply<Acknowledgement>.refusal(BrokerRefusal(explaining: error)))
    }
  }

  private func servePeer(on connection: BrokerConnection) async throws {
    await follower.reopen()
    try await requireServing()
    let authenticator = try authenticator()
    try await connection.reply(Acknowledgement())
    let peer = try await connection.perform { try authenticator.authenticate(on: connection, isServer: true) }
    switch try await connection.receive(PeerRequest.self) {
    case .link(let salt): try await connection.reply(delegate.key(for: DelegationTicket(app: peer.app, salt: salt)))
    case .activity:
      try delegate.noteActivity()
      try await connection.reply(Acknowledgement())
    case .call(let service, let method, let content):
      try await provider.serve(service, method: method, content: content, from: peer, on: connection)
    }
  }

  /// Throws a refusal unless the device is authorised. It is no activity, or any process could postpone the idle lock.
  func requireServing() async throws(BrokerRefusal) {
    guard let runtime else { throw BrokerRefusal(.locked) }
    // A device that has just started must first hear whether it is blocked.
    if snapshot.state == .authorized { try? await runtime.confirmAuthorized() }
    try requireAuthorized()
  }

  /// The same for any thread, by the state as it was last published.
  nonisolated func requireAuthorized() throws(BrokerRefusal) {
    let state = snapshot.state
    guard state == .authorized else {
      throw BrokerRefusal(.locked, message: "its state is \(Device.State(state).rawValue)")
    }
  }

  /// Counts a piece of a file as activity, since the idle lock would close the store in the middle of the transfer.
  nonisolated func noteTransfer() {
    let now = clock.date
    let isDue = lastTransferActivity.withLock { last in
      guard abs(now.timeIntervalSince(last)) >= Self.transferActivityInterval else { return false }
      last = now
      return true
    }
    if isDue { Task { @NetworkActor in runtime?.noteActivity() } }
  }

  // MARK: Requests to other apps

  /// Sends a request that needs no proof of identity. Returns nil if the instance has ended, or is suspended and
  /// will read the request only when it resumes.
  func ask<Value: BrokerMessage>(_ request: BrokerRequest, of instance: String, for type: Value.Type) async throws
    -> Value?
  {
    guard let connection = try broker.connect(to: instance, timeout: Self.requestTimeout) else { return nil }
    guard connection.peer.isSuspended else { return try await connection.ask(request, for: type) }
    try await connection.send(request)
    return nil
  }

  /// Returns an encrypted connection to an instance that has proved to be `app`, or nil if the instance has ended.
  func connect(to instance: String, expecting app: String, timeout: Duration = requestTimeout) async throws
    -> BrokerConnection?
  {
    guard let connection = try broker.connect(to: instance, timeout: timeout) else { return nil }
    guard !connection.peer.isSuspended else { throw ClientError(.providerBusy, "the app \(app) is suspended") }
    _ = try await connection.ask(BrokerRequest.authenticate, for: Acknowledgement.self)
    let authenticator = try authenticator()
    let peer: PeerApp
    do {
      peer = try await connection.perform { try authenticator.authenticate(on: connection, isServer: false) }
    } catch let refusal as BrokerRefusal {
      throw ClientError(.notEntitled, refusal.message ?? "")
    }
    guard peer.app == app else {
      throw ClientError(.notEntitled, "the app \(peer.app) has answered in place of \(app)")
    }
    return connection
  }

  private func authenticator() throws(BrokerRefusal) -> PeerAuthenticator {
    let snapshot = snapshot
    guard let enrolment = runtime?.enrolment, let user = snapshot.names?.user, let view = snapshot.localApps,
      view != .off
    else { throw BrokerRefusal(.notEntitled, message: "its administrator lets apps do nothing for each other") }
    return PeerAuthenticator(enrolment: enrolment, user: user, view: view, date: clock.date)
  }

  // MARK: Work that nobody has asked for

  /// Starts work that `waitForBackgroundWork`, and a simulation, wait for.
  func inBackground(_ work: @escaping @NetworkActor () async -> Void) {
    backgroundWorkCount += 1
    let task = Task {
      await work()
      backgroundWorkCount -= 1
      backgroundWorkChanged.notify()
    }
    store.simulator?.track(task)
  }

  func waitForBackgroundWork() async {
    try? await backgroundWorkChanged.wait { backgroundWorkCount == 0 }
  }
}

extension Broker {
  /// The broker at which a store's app meets others: its simulation's, or else the user's.
  init(forStoreAt directory: String) {
    let simulation = RunningSimulations.shared.owner(of: directory)
    self = simulation.map { Broker(directory: "\($0.folder)/broker") } ?? .forCurrentUser
  }
}

extension BrokerConnection {
  func reply(_ value: some BrokerMessage) async throws {
    try await send(BrokerReply.success(value))
  }
}
