import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `/portal/devices/ID/lost`: a GET asks whether the device is lost, and a POST blocks it, with the other apps on its machine.
struct LostDevice {
  let id: String
  let portal: PortalRequest

  func confirm(as session: PortalSession) throws(LocalRequestError) {
    guard let device = portal.control.registryCache.device(id)?.device, device.userID == session.user.id else {
      throw .notOwnDevice
    }
    let system: HTML? = device.os.map { "\(HTML.name($0)) · " }
    let page: HTML = """
      <section><h2>\(device.title)</h2><small>\(system)\(id)</small>
      <p>The device will be blocked at once, with all your apps on it, and you will be signed out of this portal in every browser.</p>
      <p>You can't undo this yourself. If you find the device, ask \(portal.support).</p>
      <form class="actions" method="post" action="\(device.lostPath)">\(session.tokenField)\
      <button class="danger">Block this device</button>\
      <a class="button" href="\(Portal.home)">Cancel</a></form></section>
      """
    portal.request.respond(page: page, title: "Report a lost device")
  }

  func report(as session: PortalSession, form _: [String: String]) throws(LocalRequestError) {
    try portal.control.portalLimits.admit(.reportLost, by: session.user.name)
    let address = portal.connection.downstream.address
    try portal.write(as: session, priority: .shuttingOut) { [id] transaction, user in
      guard let device = try transaction.device(id), device.userID == user.id else {
        throw LocalRequestError.notOwnDevice
      }
      try transaction.audit(
        "device.lost", by: "portal", subject: id, detail: "reported by \(user.name), from \(address)")
      // Whoever has the device may have used its browser to get a key.
      for key in try transaction.unusedPortalKeys(of: user) {
        try transaction.revokeAccessKey(id: key.id)
        try transaction.audit("access-key.revoke", by: "portal", subject: key.id, detail: "for \(user.name)")
      }
      // Each app is a device of its own, and one that stayed active could vouch for new ones.
      for other in try transaction.devices(onMachineOf: device) where other.id != id && other.wipe == .none {
        _ = try transaction.apply(.block, to: other, by: "portal")
      }
      return try transaction.apply(.block, to: device, by: "portal")
    } then: { device in
      let page: HTML = """
        <section><p><b>\(device.title)</b> can't connect any more, and you are signed out of this portal in every \
        browser.</p><p>It may still be signed in to your company's account, so change your password, and tell \
        \(portal.support).</p>\(WelcomePage.signInButton)</section>
        """
      portal.request.respond(page: page, title: "The device is blocked", headers: [PortalSession.expiredCookie])
    }
  }
}
