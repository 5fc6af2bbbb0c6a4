import SallyportConfiguration
import SallyportCrypto
import SallyportProxy
import SallyportRegistry

/// The routes that act on the gateway as a whole. `reload` and `upgrade` do what their signals do, and respond when
/// they are done.
enum ProcessAPI {
  static func reload(_ request: LocalRequest, from gateway: any RunningGateway) {
    gateway.reload(by: request.actor) { result in
      switch result {
      case .success(let report): request.respond(json: report)
      case .failure(let error): request.respond(422, error.description)
      }
    }
  }

  static func upgrade(_ request: LocalRequest, from gateway: any RunningGateway) {
    gateway.upgrade(by: request.actor) { result in
      switch result {
      case .success(let process): request.respond(json: ["pid": process])
      case .failure(let error): request.respond(409, error.description)
      }
    }
  }

  /// Makes a key that signs at once. With `withdraw=true`, for a key that has leaked, nothing signed earlier verifies.
  static func rotateSigningKey(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let actor = request.actor
    let settings = gateway.snapshot.configuration.assertions
    let withdraws = try request.parameter("withdraw", "true or false", parse: Bool.init) ?? false
    let priority: WritePriority = withdraws ? .shuttingOut : .ordinary
    try gateway.registryWriter().write(respondingTo: request, priority: priority) { transaction in
      if withdraws {
        try transaction.removeSigningKeys()
        try transaction.audit("signing-key.withdraw", by: actor)
      }
      return ["kid": try transaction.rotateSigningKey(after: 0, under: settings, by: actor).id]
    }
  }
}
