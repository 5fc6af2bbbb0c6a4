import SallyportConfiguration
import SallyportCrypto
import SallyportProxy
import SallyportRegistry

/// What acts on the gateway as a whole. `reload` and `upgrade` are as their signals, but answer when they are done.
enum Operations {
  static func reload(_ call: LocalRequest, from gateway: any RunningGateway) {
    gateway.reload(by: call.actor) { result in
      switch result {
      case .success(let report): call.answer(json: report)
      case .failure(let error): call.answer(422, error.description)
      }
    }
  }

  static func upgrade(_ call: LocalRequest, from gateway: any RunningGateway) {
    gateway.upgrade(by: call.actor) { result in
      switch result {
      case .success(let process): call.answer(json: ["pid": process])
      case .failure(let error): call.answer(409, error.description)
      }
    }
  }

  /// The new key signs at once. With `withdraw=true`, for a key that has leaked, nothing signed earlier verifies.
  static func rotateSigningKey(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let actor = call.actor
    let settings = gateway.snapshot.configuration.assertions
    let withdraws = try call.parameter("withdraw", "true or false", parse: Bool.init) ?? false
    try gateway.registryWriter().write(answering: call) { change in
      if withdraws {
        try change.removeSigningKeys()
        try change.audit("signing-key.withdraw", by: actor)
      }
      return ["kid": try change.rotateSigningKey(after: 0, under: settings, by: actor).id]
    }
  }
}
