package import SallyportPolicy

/// The body of `vouch`, with which an active device asks for the activation of another app on its machine. The new app
/// makes the request and keeps its key. The response is an `EnrolmentResponse`.
package struct VouchRequest: Codable, Equatable, Sendable {
  package let app: String
  package let appVersion: String?
  package let libraryVersion: String?
  /// The certificate request, in PEM form.
  package let csr: String
  /// What the user calls the device.
  package let name: String?
  package let os: String?
  package let claims: DeviceClaims?
  /// The id of the device that the new app's store holds so far, if any.
  package var replaces: String?

  package init(
    app: String, appVersion: String?, libraryVersion: String?, csr: String, name: String?, os: String?,
    claims: DeviceClaims?
  ) {
    self.app = app
    self.appVersion = appVersion
    self.libraryVersion = libraryVersion
    self.csr = csr
    self.name = name
    self.os = os
    self.claims = claims
  }
}
