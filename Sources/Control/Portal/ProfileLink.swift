import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `/portal/profiles/SECRET`, which needs no session. A GET shows a button, and a POST trades the link for a profile.
/// Cameras, chat apps and scanners fetch a link to preview it, so a GET must neither use it up nor get a key.
struct ProfileLink {
  let secret: SessionSecret
  let portal: PortalRequest

  static func path(of secret: SessionSecret) -> String { "\(Portal.home)profiles/\(secret.text)" }

  func offer() throws(LocalRequestError) {
    try checkIsOffered()
    let completion = portal.continuing {
      (found: (session: StoredSession, user: RegisteredUser)?) throws(LocalRequestError) in
      guard let user = found?.user else { throw .unusableLink }
      let page: HTML = """
        <section><p>This profile lets an iPhone, iPad or Mac reach your organisation's servers as \
        <b>\(HTML.name(user.name))</b>. Go on only if that is you. It can be downloaded once.</p>
        <form class="actions" method="post" action="\(Self.path(of: secret))">\
        <button class="primary">Download the profile</button></form></section>
        <section><h2>Afterwards</h2>
        <p>Open Settings, and install it under General, in VPN &amp; Device Management. A Mac calls that Device \
        Management. Then delete the file, if it is among your downloads.</p>
        <p>On an iPhone or iPad, also turn on full trust for its certificates under General, About, Certificate \
        Trust Settings.</p></section>
        """
      portal.request.respond(page: page, title: "Install your profile")
    }
    portal.control.findSession(secret, kind: .profileLink, for: portal.request, completion: completion)
  }

  func redeem() throws(LocalRequestError) {
    try checkIsOffered()
    // Another site could otherwise skip the page that names the user, or use up its visitor's failed activations.
    try portal.refuseOtherSites()
    let control = portal.control
    let snapshot = portal.connection.snapshot
    let address = portal.connection.downstream.address
    let limit = FailedActivationLimit(for: address, under: snapshot, in: control)
    try limit.check()
    let respond = portal.continuing { (profile: [UInt8]) in
      portal.request.respond(
        type: AppleProfile.mediaType, body: profile.span,
        headers: [("Content-Disposition", #"attachment; filename="sallyport.mobileconfig""#)])
    }
    try control.requiredRegistryWriter().write(
      for: portal.request.loop, from: portal.request.requester,
      { [secret] transaction in
        try limit.attempt {
          try Self.enrol(by: secret, from: address, in: transaction, under: snapshot, control: control)
        }
      }, completion: respond)
  }

  /// Without a provider, a link from earlier no longer counts, just as a session doesn't.
  private func checkIsOffered() throws(LocalRequestError) {
    guard portal.configuration.directory?.oidc != nil else { throw .unusableLink }
  }

  /// Uses the link up, and returns the profile of a new device. The key exists only in that profile.
  private static func enrol(
    by secret: SessionSecret, from address: IPAddress, in transaction: RegistryTransaction,
    under snapshot: ConfigurationSnapshot, control: ControlPlane
  ) throws -> [UInt8] {
    // The cache also has the orders that are in force and not saved yet.
    guard let (link, user) = try transaction.session(hash: secret.hash, kind: .profileLink, at: transaction.time),
      !control.disabledUsers.contains(CaselessName(user.name))
    else { throw LocalRequestError.unusableLink }
    try transaction.removeSession(hash: secret.hash)
    let order = try ProfileOrder(json: Array((link.detail ?? "").utf8))
    let (device, settings) = try order.prepare(for: user, signedIn: link.signedIn, in: transaction, under: snapshot)

    // This entry is also what marks the device as one that can't renew.
    try transaction.audit(
      "device.enrol", by: "portal", subject: device.id, detail: "for \(user.name) with \(device.app), from \(address)")
    let key = try PrivateKey()
    let enrolment = try transaction.certify(
      device, for: CertificateRequest(for: key), by: snapshot.registry().authority,
      lifetime: RegisteredDevice.exportLifetime)
    let identity = try CertifiedKey(chain: Certificate.all(in: Array(enrolment.certificate.utf8)), key: key)
    return try AppleProfile(settings, identity: identity).plist()
  }
}

/// The device that a link enrols, as its user has described it.
struct ProfileOrder: Codable, Sendable {
  /// The device's app if the configuration has no `apps`.
  static let defaultApp = "apple-relay"

  let app: String
  let name: String?

  /// The form in which the link's row holds it.
  var text: String { String(decoding: json, as: UTF8.self) }

  /// Returns the device, which is not yet saved, and its settings. It throws if the user may not have such a device.
  func prepare(
    for user: RegisteredUser, signedIn: Int, in transaction: RegistryTransaction, under snapshot: ConfigurationSnapshot
  ) throws -> (device: RegisteredDevice, settings: RelaySettings) {
    // An earlier release would admit the device beyond its deadline.
    try transaction.requireAllNodesUpgraded()
    try transaction.checkAccess(of: user)
    var device = try transaction.newOwnDevice(of: user, app: app)
    device.name = name
    device.signedIn = signedIn
    let assessed = snapshot.authenticator.assess(device, user: user, isUserDisabled: false)
    if case .outdated = assessed.status {
      throw LocalRequestError(403, "That app must report its version, which a profile can't. Choose another.")
    }
    if let rejection = Termination(assessed.status) { throw LocalRequestError(403, rejection.explanation) }

    // The portal tells nobody which servers are listed for others.
    let configuration = snapshot.configuration
    let rules = configuration.accessList.rules.filter { $0.names(assessed.identity) || !$0.isEnforced }
    guard let gateway = configuration.publicURL?.server,
      let settings = try? RelaySettings(of: configuration, gateway: gateway, rules: rules)
    else { throw LocalRequestError(409, "None of the servers that are open to you can be reached with a profile.") }
    return (device, settings)
  }
}

extension LocalRequestError {
  fileprivate static var unusableLink: LocalRequestError {
    LocalRequestError(410, "This link is used or has expired. Get a new one from the portal.")
  }
}
