import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `POST activate`, which trades an access key for a certificate. It needs no other credential.
enum ActivationEndpoint {
  static func serve(
    _ request: LocalRequest, from address: IPAddress, under snapshot: ConfigurationSnapshot, in control: ControlPlane
  ) throws(LocalRequestError) {
    let registryWriter = try control.requiredRegistryWriter()
    let limit = FailedActivationLimit(for: address, under: snapshot, in: control)
    try limit.check()
    request.read(ActivationRequest.self) { body in
      // The gateway never sees a password, so the device is sent back to check its own before the key is used. That
      // is a step of every activation under such a policy, and so is not logged as a failure.
      if body.isPasswordChecked == false, snapshot.configuration.registry?.storePassword?.minLength != nil {
        let status = ProxyStatus(error: "http_request_denied", details: StorePasswordResponse.uncheckedOutcome)
        return request.respond(
          409, "Hold the store's password against the policy first.", header: (ProxyStatus.headerName, status.value))
      }
      registryWriter.write(respondingTo: request) { transaction in
        try limit.attempt {
          let claims = try Activation.Claims(in: body, under: snapshot)
          let activation = Activation(
            accessKey: SingleUseKey(typed: body.accessKey), csr: try body.csr.certificateRequest(), claims: claims,
            address: address, snapshot: snapshot, control: control)
          return try activation.perform(in: transaction)
        }
      }
    }
  }
}

extension Activation.Claims {
  fileprivate init(in body: ActivationRequest, under snapshot: ConfigurationSnapshot) throws(LocalRequestError) {
    user = try body.user.name(of: "user")
    app = try body.app.name(of: "app")
    appVersion = try body.appVersion?.version(of: "appVersion")
    libraryVersion = try body.libraryVersion?.version(of: "libraryVersion")
    name = body.name?.deviceLabel
    os = body.os?.deviceLabel
    machine = try body.claims?.validated(under: snapshot)
    machineID = try body.machineId?.machineID()
  }
}
