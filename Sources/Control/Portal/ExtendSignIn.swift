import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `POST /portal/devices/ID/extend`, with which a user signs in on behalf of a device that has no program of ours to do
/// that with. One that has a profile or a SCEP challenge from the portal has a deadline like any that its user has added.
struct ExtendSignIn {
  let id: String
  let portal: PortalRequest

  /// Returns the deadline of such a device for its row in the list, with the button if there is a session.
  static func offer(for own: OwnDevice, in session: PortalSession?) -> HTML? {
    guard let deadline = own.assessed.signInDeadline, !own.hasExpired else { return nil }
    let text: HTML =
      own.assessed.status == .signInRequired
      ? "<small>It works again once you confirm here that you still have it.</small>"
      : "<small>Confirm here by \(HTML.time(deadline)) that you still have it.</small>"
    guard let session else { return text }
    return """
      \(text)<form class="actions" method="post" action="\(Portal.home)devices/\(own.device.id)/extend">\
      \(session.tokenField)<button>I still have it</button></form>
      """
  }

  func extend(as session: PortalSession, form _: [String: String]) throws(LocalRequestError) {
    guard session.isFresh else { return portal.askForFreshSignIn(to: "keep a device working") }
    try portal.control.portalLimits.admit(.addDevice, by: session.user.name)
    let address = portal.connection.downstream.address
    try portal.write(as: session) { [id] transaction, user in
      guard var device = try transaction.device(id), device.userID == user.id else {
        throw LocalRequestError.notOwnDevice
      }
      guard try !transaction.devicesWithoutClient(among: [id]).isEmpty, let signedIn = device.signedIn else {
        throw LocalRequestError(409, "This device has no deadline, or signs in by itself.")
      }
      try transaction.checkAccess(of: user)
      device.signedIn = max(signedIn, session.signedIn)
      try transaction.save(device)
      try transaction.audit(
        "device.extend", by: "portal", subject: id, detail: "for \(user.name) with \(device.app), from \(address)")
    } then: {
      portal.request.redirect(to: Portal.home)
    }
  }
}
