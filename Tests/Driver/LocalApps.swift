import FoundationEssentials
import SallyportClient
import SallyportSecureStore

/// The commands for what the apps on one machine do for each other.
let localAppCommands: Commands = [
  // The question "consent" takes true or false.
  "offerActivation": { arguments, driver in
    try await driver.object(arguments.target, as: Device.self).offerActivation { request in
      let question: JSON = ["app": request.app, "processID": Int(request.processID), "executable": request.executable]
      return (try? await driver.ask("consent", question))?.bool == true
    }
    return .null
  },
  "vouchers": { arguments, driver in
    try await Device.vouchers(forStore: arguments.store.text)
      .map { ["app": $0.app, "user": $0.user, "voucher": driver.keep($0)] as JSON }.json
  },
  "activateWithVoucher": { arguments, driver in
    driver.keep(
      try await Device.activate(
        store: arguments.store.text, password: arguments.password.string, app: arguments.app.text,
        vouchedBy: driver.object(arguments.voucher)))
  },
  "unlockWithDelegate": { arguments, driver in
    try await driver.object(arguments.target, as: Device.self)
      .unlockWithDelegate(waiting: arguments.waiting.bool ?? false)
    return .null
  },
  // Returns once the device has told the other apps all that it has to.
  "finishLinking": { arguments, driver in
    try await driver.object(arguments.target, as: Device.self).finishLinking()
    return .null
  },
  "authenticationDelegates": { arguments, driver in
    try driver.object(arguments.target, as: Device.self).authenticationDelegates.json
  },
  // Each request is the question "request". Its reply has `parameters` and `files`, or a `ServiceError` as `error`.
  "provideService": { arguments, driver in
    try await driver.object(arguments.target, as: Device.self).localServices
      .provide(arguments.service.text, version: arguments.version.string) { request in
        let reply = try await driver.ask(
          "request",
          ["app": request.app, "method": request.method, "parameters": request.parameters, "files": request.files])
        guard reply.error.isNull else {
          throw try ServiceError(code: reply.error.code.text, message: reply.error.message.text)
        }
        return try ServiceResponse(
          parameters: reply.parameters.data ?? Data(), files: reply.files.elements.map { try $0.text })
      }
    return .null
  },
  "callService": { arguments, driver in
    let service = try LocalService(
      id: arguments.service.text, version: arguments.version.string, app: arguments.app.text)
    let response = try await driver.object(arguments.target, as: Device.self).localServices.call(
      service, method: arguments.method.text, parameters: arguments.parameters.data ?? Data(),
      files: arguments.files.elements.map { try $0.text })
    return ["parameters": response.parameters, "files": response.files]
  },
]
