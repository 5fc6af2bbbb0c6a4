import SallyportBroker
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportSecureStore

/// An app as an authentication delegate: while it is unlocked, it gives the other apps the keys to their stores.
@NetworkActor final class DelegateRole {
  private unowned let apps: LocalApps
  /// The app and the instance under which the other apps know that this one is unlocked, while it is.
  private var announced: (app: String, instance: String)?
  /// The view that this app had when it last told them anything.
  private var announcedView: LocalAppsView?
  private let changed = LoopCondition()

  init(of apps: LocalApps) {
    self.apps = apps
  }

  var roles: [Broker.Role] { appIfDelegate.map { [.delegate(app: $0)] } ?? [] }

  /// This app's id, if the administrator has made it a delegate.
  private var appIfDelegate: String? {
    let snapshot = apps.snapshot
    return (snapshot.names?.app).flatMap { snapshot.localApps?.delegates.contains($0) == true ? $0 : nil }
  }

  /// Whether the user has unlocked this delegate. A saved key opens a store without the user, and so unlocks no others.
  private var isServing: Bool {
    appIfDelegate != nil && apps.snapshot.state == .authorized && !apps.store.wasUnlockedWithSavedKey
  }

  /// Tells the other apps when this one starts or stops serving, and when its view changes meanwhile.
  func follow(_ snapshot: DeviceSnapshot) {
    changed.notify()
    if let app = announced?.app, !isServing {
      announced = nil
      tell(.delegateLocked(app: app), toFollowersOf: app)
    } else if isServing, let app = appIfDelegate, let instance = apps.instance,
      announced?.instance != instance || announcedView != snapshot.localApps
    {
      tell(announced?.instance == instance ? .delegateChanged : .delegateUnlocked, toFollowersOf: app)
      announced = (app, instance)
      announcedView = snapshot.localApps
    }
  }

  func waitWhileServing() async {
    try? await changed.wait { !isServing }
  }

  /// Throws unless the device, which is authorised, is serving. The error is for its own user.
  func confirmServing() throws(ClientError) {
    guard appIfDelegate != nil else {
      let app = apps.snapshot.names?.app ?? ""
      throw ClientError(.notEntitled, "the administrator has not made the app \(app) an authentication delegate")
    }
    guard isServing else {
      throw ClientError(.passwordRequired, "a delegate that its saved key has opened unlocks no others")
    }
  }

  func key(for ticket: DelegationTicket) async throws -> DelegatedKey {
    try await apps.requireServing()
    try requireServing()
    let snapshot = apps.snapshot
    guard let device = snapshot.names?.device, let view = snapshot.localApps else { throw BrokerRefusal(.locked) }
    try view.requireEntitlement(to: ticket.app)
    // With the device's id in it, a store that is activated anew, perhaps for another user, opens nothing from before.
    let key = try await blocking { [store = apps.store] in
      try store.delegatedKey(for: [device, ticket.app, ticket.salt])
    }
    apps.runtime?.note("delegate.key", ["app": .word(ticket.app)])
    return DelegatedKey(key: key)
  }

  func noteActivity() throws(BrokerRefusal) {
    try requireServing()
    apps.runtime?.noteActivity()
  }

  private func requireServing() throws(BrokerRefusal) {
    guard isServing else { throw BrokerRefusal(.locked) }
  }

  /// Tells each follower by itself, so that one which doesn't answer holds up no other.
  private func tell(_ news: BrokerRequest, toFollowersOf app: String) {
    for instance in (try? apps.broker.instances(of: .follower(ofDelegate: app))) ?? [] {
      apps.inBackground { [apps] in _ = try? await apps.ask(news, of: instance, for: Acknowledgement.self) }
    }
  }
}
