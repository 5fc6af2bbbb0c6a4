import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// The form with which a user adds a device, and what it sends: `POST /portal/devices` for an access key, or
/// `POST /portal/profiles` for the link to an Apple profile.
struct AddDevice {
  /// The seconds for which a key or a link lasts, unless the registry's keys are shorter still.
  private static let keyLifetime = StoredSession.Kind.profileLink.lifetime
  private static let purpose = "add a device"
  /// The most keys from the portal that a user may have unused.
  private static let unusedKeyLimit = 5

  let portal: PortalRequest

  func form(for session: PortalSession) -> HTML {
    #"<section id="add-device"><h2>Add a device</h2>\#(fields(for: session))</section>"#
  }

  func issueKey(as session: PortalSession, form: [String: String]) throws(LocalRequestError) {
    guard session.isFresh else { return portal.askForFreshSignIn(to: Self.purpose) }
    let gateway = try portal.publicURL()
    let app = try chosenApp(form["app"], of: session.user)
    let name = form["name"]?.deviceLabel
    let lifetime = try keyLifetime()
    let address = portal.connection.downstream.address
    try portal.control.portalLimits.admit(.addDevice, by: session.user.name)

    try portal.write(as: session) { transaction, user in
      // An earlier release would activate the device without its deadline.
      try transaction.requireAllNodesUpgraded()
      try transaction.checkAccess(of: user)
      guard try transaction.unusedPortalKeys(of: user).count < Self.unusedKeyLimit else {
        throw LocalRequestError(
          409, "You have \(Self.unusedKeyLimit) unused keys already. Use one, or wait until they have expired.")
      }
      let (key, secret) = try transaction.issueAccessKey(
        for: user, groups: [], app: app, lifetime: lifetime, signedIn: session.signedIn, deviceName: name)
      try transaction.audit(
        "access-key.new", by: "portal", subject: key.id, detail: "for \(user.name), from \(address)")
      return Invitation(gateway: gateway, user: user.name, key: secret.text, app: app)
    } then: { invitation in
      portal.request.respond(page: Self.page(for: invitation, lasting: lifetime), title: "Set up your device")
    }
  }

  /// Stores a link, and nothing more. The device and its key are made when the link is used.
  func issueProfileLink(as session: PortalSession, form: [String: String]) throws(LocalRequestError) {
    guard session.isFresh else { return portal.askForFreshSignIn(to: Self.purpose) }
    let gateway = try portal.publicURL()
    let order = ProfileOrder(
      app: try chosenApp(form["app"], of: session.user) ?? ProfileOrder.defaultApp, name: form["name"]?.deviceLabel)
    let lifetime = try keyLifetime()
    let snapshot = portal.connection.snapshot
    let address = portal.connection.downstream.address
    try portal.control.portalLimits.admit(.addDevice, by: session.user.name)

    try portal.write(as: session) { transaction, user in
      // The user hears of a refusal here, and not only on the other device.
      _ = try order.prepare(for: user, signedIn: session.signedIn, in: transaction, under: snapshot)
      let secret = SessionSecret.random()
      try transaction.add(
        StoredSession(
          hash: secret.hash, kind: .profileLink, userID: user.id, signedIn: session.signedIn,
          expiry: transaction.time + lifetime, detail: order.text))
      try transaction.audit(
        "profile-link.new", by: "portal", subject: user.name, detail: "with \(order.app), from \(address)")
      return secret
    } then: { secret in
      let url = gateway.description + ProfileLink.path(of: secret)
      portal.request.respond(page: Self.page(forLink: url, lasting: lifetime), title: "Set up your Apple device")
    }
  }

  private func keyLifetime() throws(LocalRequestError) -> Int {
    min(Self.keyLifetime, try portal.connection.snapshot.registry().keyLifetime)
  }

  /// The ids of the apps that the user may use, or nil if the configuration admits any app.
  private func apps(of user: RegisteredUser) -> [String]? {
    let entitlements = portal.configuration.entitlements
    guard entitlements.appCount != nil else { return nil }
    return entitlements.apps(of: portal.connection.snapshot.authenticator.identity(of: user)).map(\.id)
  }

  private func chosenApp(_ id: String?, of user: RegisteredUser) throws(LocalRequestError) -> String? {
    guard let apps = apps(of: user) else { return nil }
    guard let id, apps.contains(id) else { throw LocalRequestError(403, "You may not use that app.") }
    return id
  }

  private func fields(for session: PortalSession) -> HTML {
    let apps = apps(of: session.user)
    guard apps?.isEmpty != true else { return "<p>No app is open to you. Ask \(portal.support).</p>" }
    guard session.isFresh else { return .freshSignIn(to: Self.purpose) }
    let options = apps?.map { id -> HTML in #"<option value="\#(id)">\#(id)</option>"# }
    let choice: HTML? = options.map { #"<label>App<select name="app">\#($0)</select></label>"# }
    return """
      <form method="post" action="\(Portal.home)devices">\(session.tokenField)
      <label>Name (optional)<input name="name" maxlength="64" placeholder="Work phone" autocomplete="off"></label>
      \(choice)<div class="actions"><button class="primary">Get an access key</button>
      <button id="apple-profile" formaction="\(Portal.home)profiles">Set up an iPhone, iPad or Mac</button></div></form>
      """
  }

  private static func page(for invitation: Invitation, lasting seconds: Int) -> HTML {
    // Groups of five are easier to type.
    let key = stride(from: 0, to: invitation.key.count, by: 5).map { start -> HTML in
      "<span>\(String(invitation.key.dropFirst(start).prefix(5)))</span>"
    }
    return """
      \(warning(about: "key", lasting: seconds))
      <section><h2>In an app</h2><p>Scan the code in the app, or type what is below it.</p>
      \(QRCode(invitation.uri)?.svg)
      <dl><dt>Gateway</dt><dd>\(invitation.gateway.description)</dd><dt>User</dt><dd>\(HTML.name(invitation.user))</dd>
      <dt>Access key</dt><dd><code id="access-key">\(key)</code></dd></dl></section>
      <section><h2>On a computer</h2>\(HTML.command(invitation.command))</section>
      <div class="actions"><a id="done" class="button primary" href="\(Portal.home)">Done</a></div>
      """
  }

  private static func page(forLink url: String, lasting seconds: Int) -> HTML {
    """
    \(warning(about: "link", lasting: seconds))
    <section><h2>On an iPhone or iPad</h2><p>Scan the code with the camera, and open it in Safari.</p>
    \(QRCode(url)?.svg)</section>
    <section><h2>On this device</h2>
    <div class="actions"><a id="profile-link" class="button" href="\(url)">Get the profile here</a></div></section>
    <div class="actions"><a id="done" class="button primary" href="\(Portal.home)">Done</a></div>
    """
  }

  private static func warning(about secret: String, lasting seconds: Int) -> HTML {
    let lifetime: HTML = seconds >= 120 ? "\(seconds / 60) minutes" : "\(seconds) seconds"
    return """
      <section class="warning"><p>This \(secret) works once, for the next \(lifetime). Whoever has it can connect as \
      you, so give it to nobody, not even to your help desk.</p></section>
      """
  }
}

extension RegistryTransaction {
  /// Returns the unused keys that a user has issued to themselves. An administrator's keys have no sign-in.
  func unusedPortalKeys(of user: RegisteredUser) throws -> [AccessKey] {
    try unusedAccessKeys(ofUsers: [user.id]).filter { $0.signedIn != nil }
  }
}
