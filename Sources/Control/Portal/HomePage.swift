import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// `GET /portal/`: who the visitor is, their refusals, their devices and what they may reach.
struct HomePage {
  /// The most groups that are named.
  private static let groupLimit = 50
  /// The most devices whose app or own groups are tried against the rules.
  private static let deviceIdentityLimit = 10

  let portal: PortalRequest
  let visitor: Visitor
  let devices: [OwnDevice]
  /// The number of the user's devices, of which `devices` may be only the first.
  let deviceCount: Int

  static func serve(_ portal: PortalRequest) {
    let verdict = CertificateVerdict(of: portal.connection.downstream)
    portal.findSession { session throws(LocalRequestError) in
      let visitor: Visitor
      if let session {
        visitor = Visitor(of: session, under: portal.connection.snapshot)
      } else if case .accepted(let identity) = verdict {
        visitor = Visitor(certifiedAs: identity, in: portal.control.registryCache)
      } else {
        return WelcomePage(portal: portal).respond(to: verdict)
      }
      try portal.control.portalLimits.admit(.view, by: visitor.identity.user)
      try load(for: visitor, through: portal) { $0.respond(to: verdict) }
    }
  }

  private static func load(
    for visitor: Visitor, through portal: PortalRequest, then proceed: @escaping (HomePage) -> Void
  ) throws(LocalRequestError) {
    guard let user = visitor.user else {
      return proceed(HomePage(portal: portal, visitor: visitor, devices: [], deviceCount: 0))
    }
    let control = portal.control
    let snapshot = portal.connection.snapshot
    try control.requiredRegistryWriter().read(
      for: portal.request.loop, from: .user(CaselessName(user.name)),
      { try OwnDevice.list(of: user, in: $0, control: control, under: snapshot) },
      completion: portal.continuing {
        proceed(HomePage(portal: portal, visitor: visitor, devices: $0.devices, deviceCount: $0.count))
      })
  }

  private func respond(to verdict: CertificateVerdict) {
    let notice: HTML? =
      if case .refused(let refusal) = verdict { WelcomePage(portal: portal).notice(refusal) } else { nil }
    let hasDevices = visitor.user != nil
    let devicesLink: HTML? = hasDevices ? ##"<a href="#devices">Devices</a>"## : nil
    let page: HTML = """
      <nav>\(devicesLink)<a href="#refusals">Refusals</a><a href="#servers">Servers</a></nav>
      \(notice)\(expiryWarning)\(account)\(hasDevices ? deviceList : nil)\(refusals)\(servers)
      """
    portal.request.respond(page: page, title: "Your access")
  }

  // MARK: The account

  private var account: HTML {
    let identity = visitor.identity
    let tags = identity.groups.prefix(Self.groupLimit).map { group -> HTML in #"<span class="tag">\#(group)</span> "# }
    let more: HTML? = tags.count < identity.groups.count ? "and \(identity.groups.count - tags.count) more" : nil
    let groups: HTML = tags.isEmpty ? "None" : "\(tags)\(more)"
    let end: HTML? = visitor.user?.until.map { "<dt>Your access ends</dt><dd>\(HTML.time($0))</dd>" }
    let expiry: HTML? = (identity.device == nil && visitor.session == nil ? identity.expiry : nil).map {
      "<dt>Your certificate expires</dt><dd>\(HTML.time($0))</dd>"
    }
    return """
      <section id="account"><h2>\(HTML.name(identity.user))</h2>
      <dl><dt>Groups</dt><dd>\(groups)</dd>\(end)\(expiry)</dl>\(signInOrOut)</section>
      """
  }

  private var signInOrOut: HTML {
    if let session = visitor.session {
      return """
        <form class="actions" method="post" action="\(Portal.home)sign-out">\(session.tokenField)\
        <button>Sign out</button></form>
        """
    }
    let known: HTML = "The gateway knows you by this browser's certificate."
    guard portal.configuration.directory?.oidc != nil else {
      return "<p>\(known) To add a device or report one lost, ask \(portal.support).</p>"
    }
    return "<p>\(known) Sign in to add a device or report one lost.</p>\(WelcomePage.signInButton)"
  }

  // MARK: Devices

  private var expiryWarning: HTML? {
    let lines = devices.filter(\.isExpiring).map { own -> HTML in
      "<p>The certificate of <b>\(own.device.title)</b> runs out on \(HTML.time(own.device.certificateExpiry)).</p>"
    }
    guard !lines.isEmpty else { return nil }
    return """
      <section id="expiry" class="warning">\(lines)
      <p>It does not renew by itself. Set the device up again before then, or ask \(portal.support).</p></section>
      """
  }

  private var deviceList: HTML {
    let list: HTML = devices.isEmpty ? "<p>You have no device yet.</p>" : "<ul>\(devices.map(row))</ul>"
    let more: HTML? =
      devices.count < deviceCount ? "<p><small>These are \(devices.count) of your \(deviceCount).</small></p>" : nil
    let form = visitor.session.map(AddDevice(portal: portal).form)
    return #"<section id="devices"><h2>Your devices</h2>\#(list)\#(more)</section>\#(form)"#
  }

  private func row(for own: OwnDevice) -> HTML {
    let device = own.device
    let isThisOne = device.id == portal.connection.downstream.deviceCertificate?.id
    let details = [isThisOne ? "This device" : nil, device.os, device.name == nil ? nil : device.app, device.id]
      .compactMap(\.self).enumerated().map { index, text -> HTML in "\(index == 0 ? "" : " · ")\(HTML.name(text))" }
    let seen: HTML = own.lastSeen.map { "Last seen \(HTML.age(of: $0, at: Instant.unixTime))" } ?? "Not seen yet"
    let lost: HTML? =
      visitor.session != nil && device.canBeReportedLost ? #"<a href="\#(device.lostPath)">Report lost</a>"# : nil
    return """
      <li><div class="row"><b>\(device.title)</b><span class="state \(own.state.tone)">\(own.state.label)</span></div>
      <small>\(details)</small><small>\(seen)</small>\(deadline(of: own))\(lost)</li>
      """
  }

  private func deadline(of own: OwnDevice) -> HTML? {
    guard own.device.canBeReportedLost else { return nil }
    guard !own.hasNoClient else { return ExtendSignIn.offer(for: own, in: visitor.session) }
    guard own.assessed.status != .signInRequired else {
      return "<small>Sign in on it again, in its app or with <code>sallyport login</code>.</small>"
    }
    return own.assessed.signInDeadline.map { "<small>Sign in on it again by \(HTML.time($0))</small>" }
  }

  // MARK: Refusals

  private var refusals: HTML {
    let cache = portal.control.registryCache
    let rows = portal.connection.downstream.worker.shared.refusals.latest(of: visitor.refusalOwner).compactMap {
      entry -> HTML? in
      guard let id = entry.device else { return row(for: entry, on: nil) }
      // The history goes by names, and this one may have been somebody else's.
      guard let device = cache.device(id)?.device, device.userID == visitor.user?.id else { return nil }
      return row(for: entry, on: device)
    }
    let list: HTML =
      rows.isEmpty
      ? "<p>Nothing of yours has been refused lately. If something doesn't work, ask \(portal.support).</p>"
      : "<p>If you need one of these, ask \(portal.support), and give its reference.</p><ul>\(rows)</ul>"
    return """
      <section id="refusals"><h2>Your latest refusals</h2>\(list)
      <p><small>This list covers only the gateway node that sent this page, since it last started.</small></p></section>
      """
  }

  private func row(for entry: RefusalHistory.Entry, on device: RegisteredDevice?) -> HTML {
    let source: HTML? = device.map { " · \($0.title)" }
    let repeats: HTML? = entry.count > 1 ? " · \(entry.count) times" : nil
    return """
      <li><div class="row"><b>\(entry.server.description)</b>\
      <small>\(HTML.age(of: entry.time, at: Instant.unixTime))</small></div>
      <p>\(entry.termination.explanation)</p><small>\(HTML.time(entry.time))\(source)\(repeats)</small>
      <small>Reference <code>\(entry.id.description)</code></small></li>
      """
  }

  // MARK: Servers

  private var servers: HTML {
    // A certificate shows what that certificate may reach. A session also shows what only some devices may.
    let tried = visitor.session == nil ? [] : Array(devices.filter(\.isUsable).prefix(Self.deviceIdentityLimit))
    let reachable = ReachableServers(
      for: tried.map(\.assessed.identity) + [visitor.identity], under: portal.connection.snapshot.policy)
    let rows = reachable.entries.map { row(for: $0, tried: tried) }
    let list: HTML = rows.isEmpty ? "<p>No server is open to you.</p>" : "<ul>\(rows)</ul>"
    let hasPattern = reachable.entries.contains { if case .exact = $0.rule.host { false } else { true } }
    let patterns: HTML? =
      hasPattern ? "<p><small>Some of the servers that a pattern or a range covers may be closed.</small></p>" : nil
    let reading: HTML? =
      reachable.entries.contains(where: \.rule.isTerminated)
      ? """
      <p><small>Where the gateway reads a server's traffic, it decrypts it, and records the address of each page that \
      you open. It does not record what the pages hold. It can't read your https:// traffic to the other servers, \
      unless an app has it make the request.</small></p>
      """ : nil
    let more: HTML? =
      reachable.isTruncated ? "<p><small>This list is cut short, so more may be open to you.</small></p>" : nil
    return #"<section id="servers"><h2>What you may reach</h2>\#(list)\#(reading)\#(patterns)\#(more)</section>"#
  }

  private func row(for entry: ReachableServers.Entry, tried: [OwnDevice]) -> HTML {
    let admitted = entry.identities.filter { $0 < tried.count }
    let names = admitted.map { index -> HTML in "\(index == admitted.first ? "" : ", ")\(tried[index].device.title)" }
    let restriction: HTML? =
      if entry.identities.count == tried.count + 1 {
        nil
      } else {
        admitted.isEmpty ? "<small>Not from the apps that you have now</small>" : "<small>Only from \(names)</small>"
      }
    let ports = [describe(entry.rule.ports, as: "port"), describe(entry.rule.udpPorts, as: "UDP port")].compactMap(
      \.self)
    return """
      <li><div class="row"><b>\(entry.rule.host == .any ? "Any other server" : entry.rule.label)</b>\
      <small>\(ports.joined(separator: "; "))</small></div>\(restriction)\(termination(of: entry.rule))</li>
      """
  }

  private func describe(_ ranges: [ClosedRange<UInt16>], as noun: String) -> String? {
    guard !ranges.isEmpty else { return nil }
    let numbers = ranges.map { $0.count == 1 ? "\($0.lowerBound)" : "\($0.lowerBound)–\($0.upperBound)" }
    let isOne = ranges.count == 1 && ranges[0].count == 1
    return "\(noun)\(isOne ? "" : "s") \(numbers.joined(separator: ", "))"
  }

  private func termination(of rule: Rule) -> HTML? {
    guard rule.isTerminated else { return nil }
    let note: HTML = "<small>The gateway reads this traffic</small>"
    guard rule.publication != nil, case .exact(let host) = rule.host, let gateway = portal.configuration.publicURL
    else { return note }
    let url = Origin(scheme: .https, server: Endpoint(host, port: gateway.server.port))
    return #"\#(note)<a href="\#(url.description)/">Open in this browser</a>"#
  }
}
