import FoundationEssentials
import SallyportCrypto
import SallyportPolicy
import SallyportSecureStore
import SallyportTransport
import SallyportWire

/// Carries out what a device's standing calls for: it locks and wipes the store, renews the certificate, and admits or
/// ends tasks.
@Network final class DeviceRuntime: Access {
  /// What other threads may read.
  struct Status {
    var state: Device.State = .passwordRequired
    var isReachable: Bool = false
    var configuration: AppConfiguration?
    var updateURL: URL?
    var names: (user: String, device: String, app: String)?
  }

  /// How often a connected device notes that it is, and looks whether a renewal is due.
  private static let beat: TimeInterval = 60

  nonisolated let uplink: Uplink = Uplink(to: Gateway(urls: []), as: nil)
  nonisolated let status: Locked<Status> = Locked(Status())
  nonisolated let events: Broadcast<Device.Event> = Broadcast()
  nonisolated var store: SecureStore? { secureStore }

  private nonisolated let secureStore: SecureStore
  private let files: DeviceFiles
  private let appVersion: String?
  private let proxy: URL?
  private let countdown: Countdown = Countdown()
  private var standing: Standing = Standing()
  /// Kept through an idle lock, so that an order to wipe still arrives.
  private var enrolment: Enrolment?
  private var isEnrolmentSaved: Bool = true
  private var signposts: Signposts = Signposts([])
  private var watch: Watch?
  private var watchStart: Instant = .now
  private var jobs: SlotTable<Job> = SlotTable()
  private let changes: Signal = Signal()
  private var comebacks: Int = 0
  private var renewedAt: Date = .distantPast
  private var nextLook: Date = .distantFuture

  nonisolated init(store: SecureStore, appVersion: String?, proxy: URL?) {
    (secureStore, files, self.appVersion, self.proxy) = (store, DeviceFiles(in: store), appVersion, proxy)
  }

  deinit {
    events.finish()
    Task { @Network [watch, uplink] in
      watch?.stop()
      uplink.close()
    }
  }

  var names: (user: String, device: String, app: String)? {
    enrolment.map { (standing.contact?.view.user ?? $0.user, $0.device, $0.app) }
  }

  // MARK: Locking and unlocking

  func unlock(password: String, unlockKey: String?) async throws {
    if case .wiped = state { try check() }
    // Apart from the app's, so that a device which turns out to be locked never has its store open.
    let (stored, contact) = try await blocking { [directory = secureStore.directory] in
      let trial = try SecureStore(at: directory)
      defer { trial.lock() }
      try trial.unlock(password: password)
      return try (DeviceFiles(in: trial).enrolment(), DeviceFiles(in: trial).contact())
    }
    try follow(stored, lastHeard: contact)
    if let unlockKey {
      let _: Nothing = try await uplink.call("POST", "unlock", body: ["unlockKey": unlockKey])
      watch?.restart()
    }
    if [.locked, .offlineLocked].contains(state) {
      _ = try await watch?.outcome(since: .now)
      if [.locked, .offlineLocked, .wiped].contains(state) { try check() }
    }
    try await blocking { [secureStore] in try secureStore.unlock(password: password) }
    await opened()
  }

  /// For a store that is open.
  func start() async throws {
    try follow(await blocking { [files] in try files.enrolment() }, lastHeard: nil)
    await opened()
    _ = try await watch?.outcome(since: watchStart)
  }

  func stop() {
    watch.take()?.stop()
    uplink.change(to: Gateway(urls: []), as: nil)
    (enrolment, standing.lock) = (nil, .passwordRequired)
    setReachable(false)
    settle()
  }

  func noteActivity() {
    if state == .authorized { standing.lastActivity = Date() }
  }

  private func follow(_ stored: Enrolment?, lastHeard contact: Contact?) throws {
    guard let stored else { throw ClientError(.notActivated, "the store at \(secureStore.directory) is not activated") }
    guard watch == nil || enrolment?.device != stored.device else { return }
    watch?.stop()
    (enrolment, isEnrolmentSaved, standing.contact, standing.isRejected) = (stored, true, contact, false)
    signposts = Signposts(contact?.view.routes ?? [])
    connect(as: stored)
    (watchStart, watch) = (.now, Watch(for: self, appVersion: appVersion))
    settle()
  }

  private func opened() async {
    (standing.lock, standing.lastActivity) = (nil, Date())
    settle()
    if watch?.isLive == true || !isEnrolmentSaved { await save() }
  }

  // MARK: Tasks

  /// The first task waits for the gateway's word, so that no cached answer outruns an order.
  func admit(_ job: Job) async throws {
    try await authorize()
    let slot = jobs.insert(job)
    job.atEnd { self.jobs.remove(at: slot) }
  }

  func way(to server: Endpoint, since start: Instant) async throws -> Signposts.Way {
    guard signposts.way(to: server) != .direct else { return .direct }
    let failure = try await watch?.outcome(since: start)
    try check()
    if let failure { throw failure }
    return signposts.way(to: server)
  }

  func authToken(challenge: String?, server: String?) async throws -> String {
    struct Answer: Decodable {
      let token: String
    }
    try await authorize()
    let body = ["challenge": challenge, "server": server].compactMapValues(\.self)
    return try await (uplink.call("POST", "auth-token", body: body) as Answer).token
  }

  func authorize() async throws {
    // One that was refused asks again, in case that has been lifted while it was offline.
    if standing.lock == nil { _ = try await watch?.outcome(since: state == .authorized ? watchStart : .now) }
    try check()
    noteActivity()
  }

  var isAuthorized: Bool { state == .authorized }
  var isConnected: Bool { watch?.isLive == true }

  /// False once the device is wiped. Throws if it can never be authorised again.
  func waitUntilAuthorized() async throws -> Bool {
    try await changes.wait { [.authorized, .wiped, .expired].contains(status.withLock { $0.state }) }
    if state == .expired { try check() }
    return state != .wiped
  }

  /// Ends early when the gateway comes back.
  func pause(for duration: Duration) async throws {
    let (countdown, comebacksBefore) = (Countdown(), comebacks)
    var isOver = false
    countdown.start(Interval(duration)) { [changes] in
      isOver = true
      changes.notify()
    }
    defer { countdown.cancel() }
    try await changes.wait { isOver || comebacks != comebacksBefore }
  }

  private var state: Device.State {
    if watch?.isLive == true { standing.contact?.date = Date() }
    return standing.state(at: Date())
  }

  private func check() throws {
    settle()
    if let objection = standing.objection(in: state) { throw objection }
  }

  // MARK: The gateway's word

  /// False if the watch must start again, as with a new certificate.
  func hear(_ view: DeviceView) async throws -> Bool {
    standing.contact = Contact(view: view, date: Date())
    standing.isRejected = false
    setReachable(true)
    if view.state == "wiped" {
      await wipe()
      return false
    }
    if let routes = view.routes { signposts = Signposts(routes) }
    adopt(authorities: view.gatewayAuthorities)
    // Before the store is locked, so that the order also holds offline.
    await save()
    settle()
    return try await !renewIfDue()
  }

  func watchFailed(with error: ClientError) {
    standing.isRejected = error.code == .unauthenticated
    setReachable(standing.isRejected)
    settle()
  }

  /// The list takes the place of the earlier ones only if it vouches for the gateway that sent it, since a device that
  /// trusts no gateway could never be told of a better one.
  private func adopt(authorities: [String]) {
    guard var changed = enrolment, !authorities.isEmpty else { return }
    let listed = Trust(pem: authorities.joined())
    if uplink.wouldAcceptGateway(under: listed) {
      changed.trust = listed
    } else {
      changed.trust.pem += authorities.filter { !changed.trust.pem.contains($0) }.map { "\n" + $0 }.joined()
    }
    guard changed != enrolment else { return }
    (enrolment, isEnrolmentSaved) = (changed, false)
    uplink.trust(changed.trust)
  }

  /// Says whether it renewed. Only a certificate that has expired makes a failure matter.
  private func renewIfDue() async throws -> Bool {
    guard let view = standing.contact?.view, let due = view.renewalDate(afterTryAt: renewedAt), due <= Date() else {
      return false
    }
    renewedAt = Date()
    do {
      let request = try await blocking { try KeyRequest() }
      let answer: KeyRequest.Answer = try await uplink.call("POST", "renew", body: ["csr": request.csr])
      let expiry = try Credential(certificate: answer.certificate, key: request.key).leaf.expiry
      guard var renewed = enrolment else { return false }
      (renewed.certificate, renewed.key) = (answer.certificate, request.key)
      (enrolment, isEnrolmentSaved) = (renewed, false)
      await save()
      connect(as: renewed)
      events.send(.certificateRenewed(expires: Date(timeIntervalSince1970: Double(expiry))))
      return true
    } catch {
      guard view.state == "active" else { throw error }
      return false
    }
  }

  private func wipe() async {
    for job in jobs.members { job.end(with: standing.objection(in: .wiped)) }
    // The gateway hears of it only once it is done. Until then, each new view tries again.
    guard (try? await blocking({ [secureStore] in try secureStore.wipe() })) != nil else { return settle() }
    var backoff = Backoff()
    for _ in 0..<4 where (try? await uplink.call("POST", "wiped") as Nothing) == nil {
      try? await Task.sleep(for: backoff.next())
    }
    standing.isWiped = true
    stop()
  }

  private func connect(as enrolment: Enrolment) {
    uplink.change(to: Gateway(urls: enrolment.gateways, trust: enrolment.trust, proxy: proxy), as: enrolment.credential)
  }

  /// What can't be saved now, as during an idle lock, is saved the next time.
  private func save() async {
    guard let enrolment, secureStore.isUnlocked else { return }
    let (isChanged, contact) = (!isEnrolmentSaved, standing.contact)
    let saved: Void? = try? await blocking { [files] in try files.save(enrolment, isChanged: isChanged, contact) }
    if saved != nil, self.enrolment == enrolment { isEnrolmentSaved = true }
  }

  // MARK: Acting on the state

  private func setReachable(_ isReachable: Bool) {
    guard status.withLock({ $0.isReachable }) != isReachable else { return }
    status.withLock { $0.isReachable = isReachable }
    if isReachable { comebacks += 1 }
    events.send(.reachability(isReachable: isReachable))
  }

  private func settle() {
    let (state, earlier) = (state, status.withLock { $0 })
    // A wipe is announced when it is done.
    guard state != .wiped || standing.isWiped else { return }
    if [.idleLocked, .offlineLocked, .locked].contains(state) {
      standing.lock = standing.lock ?? (state == .idleLocked ? .idleLocked : .passwordRequired)
    }
    if standing.lock != nil, earlier.state != state { secureStore.lock() }
    // As in Dynamics, an idle lock shuts out the user and lets transfers finish.
    if state != .idleLocked, let objection = standing.objection(in: state) {
      for job in jobs.members { job.end(with: objection) }
    }

    let configuration =
      state == .wiped
      ? nil
      : state == .authorized ? standing.contact?.view.configuration ?? earlier.configuration : earlier.configuration
    status.withLock { [names, url = standing.contact?.view.updateUrl] in
      ($0.state, $0.configuration, $0.updateURL, $0.names) = (
        state, configuration, url.flatMap { URL(string: $0) }, names ?? $0.names
      )
    }
    if state != earlier.state { events.send(.state(state)) }
    if let configuration, configuration != earlier.configuration { events.send(.configuration(configuration)) }
    changes.notify()
    scheduleLook()
  }

  private func scheduleLook() {
    guard watch != nil else { return countdown.cancel() }
    let now = Date()
    let renewal = standing.contact?.view.renewalDate(afterTryAt: renewedAt).flatMap { $0 > now ? $0 : nil }
    nextLook = min(
      nextLook > now ? nextLook : .distantFuture, now + Self.beat, standing.nextChange(after: now) ?? .distantFuture,
      renewal ?? .distantFuture)
    countdown.start(Interval(.seconds(nextLook.timeIntervalSince(now)))) { [weak self] in
      guard let self else { return }
      settle()
      guard watch?.isLive == true else { return }
      Task {
        await self.save()
        if try await self.renewIfDue() { self.watch?.restart() }
      }
    }
  }
}
