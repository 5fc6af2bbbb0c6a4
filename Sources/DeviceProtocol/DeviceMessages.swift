package import SallyportPolicy

// The JSON bodies of the endpoints that concern a device as a whole. A member's name is its key on the wire.

/// The body of `activate`, which trades an access key for a certificate.
package struct ActivationRequest: Codable, Equatable, Sendable {
  package let user: String
  package let accessKey: String
  package let app: String
  package let appVersion: String?
  package let libraryVersion: String?
  /// The certificate request, in PEM form.
  package let csr: String
  /// What the user calls the device.
  package let name: String?
  package let os: String?
  /// Whether the store's password has been held against the policy. It is nil from a device that knows of no policy.
  package var isPasswordChecked: Bool?
  package var claims: DeviceClaims?
  /// A text that is the same for all apps on the machine.
  package var machineId: String?

  package init(
    user: String, accessKey: String, app: String, appVersion: String?, libraryVersion: String?, csr: String,
    name: String? = nil, os: String? = nil
  ) {
    self.name = name
    self.os = os
    self.user = user
    self.accessKey = accessKey
    self.app = app
    self.appVersion = appVersion
    self.libraryVersion = libraryVersion
    self.csr = csr
  }
}

/// The body of `login`, which trades the code of a sign-in for a certificate.
package struct LoginRequest: Codable, Equatable, Sendable {
  package let code: String
  /// The secret whose SHA-256 began the sign-in.
  package let verifier: String
  /// The certificate request, in PEM form, for the key whose digest began the sign-in.
  package let csr: String
  package let app: String
  package let appVersion: String?
  package let libraryVersion: String?
  /// What the user calls the device.
  package let name: String?
  package let os: String?
  package var claims: DeviceClaims?
  /// A text that is the same for all apps on the machine.
  package var machineId: String?

  package init(
    code: String, verifier: String, csr: String, app: String, appVersion: String?, libraryVersion: String?,
    name: String?, os: String?
  ) {
    self.code = code
    self.verifier = verifier
    self.csr = csr
    self.app = app
    self.appVersion = appVersion
    self.libraryVersion = libraryVersion
    self.name = name
    self.os = os
  }
}

/// The response to `login`.
package struct LoginResponse: Codable, Equatable, Sendable {
  package let device: String
  /// The device's new certificate, in PEM form.
  package let certificate: String
  package let user: String

  package init(device: String, certificate: String, user: String) {
    self.device = device
    self.certificate = certificate
    self.user = user
  }
}

/// The body of `renew`.
package struct RenewalRequest: Codable, Equatable, Sendable {
  /// The certificate request for a new key, in PEM form.
  package let csr: String

  package init(csr: String) {
    self.csr = csr
  }
}

/// The response to `activate`, `vouch` and `renew`.
package struct EnrolmentResponse: Codable, Equatable, Sendable {
  package let device: String
  /// The device's new certificate, in PEM form.
  package let certificate: String

  package init(device: String, certificate: String) {
    self.device = device
    self.certificate = certificate
  }
}

/// The body of `unlock`, which lifts an administrator's lock.
package struct UnlockRequest: Codable, Equatable, Sendable {
  package let unlockKey: String

  package init(unlockKey: String) {
    self.unlockKey = unlockKey
  }
}

/// The response to `unlock`, `confirmWipe` and `deactivate`.
package struct DeviceIDResponse: Codable, Equatable, Sendable {
  package let device: String

  package init(device: String) {
    self.device = device
  }
}

/// The body of `authToken`.
package struct AuthTokenRequest: Codable, Equatable, Sendable {
  /// A text that the app's server has chosen, so that a token which it sees can't be one that was made earlier.
  package let challenge: String?
  package let server: String?

  package init(challenge: String?, server: String?) {
    self.challenge = challenge
    self.server = server
  }
}

/// The response to `authToken`.
package struct AuthTokenResponse: Codable, Equatable, Sendable {
  package let token: String

  package init(token: String) {
    self.token = token
  }
}

/// The response to `routes`.
package struct RoutesResponse: Codable, Equatable, Sendable {
  package let routes: [ClientRoutes.Entry]

  package init(routes: [ClientRoutes.Entry]) {
    self.routes = routes
  }
}
