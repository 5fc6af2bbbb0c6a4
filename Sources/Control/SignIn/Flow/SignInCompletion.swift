import SallyportConfiguration
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// A sign-in that the provider has confirmed, and that is still to be written to the registry.
struct SignInCompletion: Sendable {
  /// Where the browser goes next, and the portal session that it is given.
  struct Redirect: Sendable {
    let url: String
    var session: SessionSecret?
  }

  let purpose: SignInPurpose
  let person: Person
  let address: IPAddress
  /// The portal session that the browser already has. A new one replaces it.
  let earlierSession: SessionSecret?

  /// Saves the user, and the session or code. A refusal that is returned and not thrown keeps the user's new groups.
  func save(
    in transaction: RegistryTransaction, under snapshot: ConfigurationSnapshot, limitedBy limits: DeviceRateLimits
  )
    throws -> Result<Redirect, LocalRequestError>
  {
    try limits.check(.device(person.subject), perMinute: SignInState.signInsPerPerson)
    limits.count(.device(person.subject), perMinute: SignInState.signInsPerPerson)
    let user = try transaction.admit(person, under: snapshot.configuration)
    let redirect: Redirect
    switch purpose {
    case .portal:
      if let earlierSession { try transaction.removeSession(hash: earlierSession.hash) }
      let detail = person.authenticated.map(String.init)
      redirect = Redirect(url: "/portal/", session: try transaction.open(.portal, for: user, detail: detail))
    case .device(let client):
      let code = try transaction.open(.deviceCode, for: user, detail: "\(client.challenge) \(client.key)")
      redirect = Redirect(url: client.url(code: code.text))
    case .visit(let visit):
      let code = try transaction.open(.visitCode, for: user, detail: String(decoding: visit.json, as: UTF8.self))
      redirect = Redirect(url: visit.handOverURL(code: code))
    case .console(let challenge):
      let console = try snapshot.configuration.consoleSignIn()
      guard snapshot.administrator(user) != nil else {
        return .failure(.signInRefused("\(user.name) is in none of the groups that may use the console."))
      }
      // In the fragment, the code reaches no log on the way to the console.
      let code = try transaction.open(.consoleCode, for: user, detail: challenge)
      redirect = Redirect(url: "\(console.url)#signed-in?code=\(code.text)")
    }
    try transaction.audit(
      "user.sign-in", by: user.name, subject: user.name, detail: "for \(purpose.noun), from \(address)")
    return .success(redirect)
  }
}
