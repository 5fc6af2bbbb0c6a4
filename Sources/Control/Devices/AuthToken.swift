import SallyportDeviceProtocol

/// The payload of a token that a device passes to a server through a tunnel, and that the server has the gateway verify.
struct AuthToken: Codable {
  /// How long a token is valid, in seconds.
  static let lifetime = 600

  let device: String
  let challenge: String
  let server: String
  /// When it was issued, in seconds since 1970.
  let created: Int

  init(for request: AuthTokenRequest, device: String, at now: Int) throws(LocalRequestError) {
    challenge = try (request.challenge ?? "").printable("challenge", upTo: 1024)
    server = try (request.server ?? "").printable("server", upTo: 1024)
    self.device = device
    created = now
  }
}
