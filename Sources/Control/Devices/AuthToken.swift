/// What a device hands to a server that it reaches through a tunnel, and that the server has the gateway verify.
struct AuthToken: Codable {
  struct Request: Decodable {
    /// Chosen by the server, so that a token which it sees can't be one that was made earlier.
    let challenge: String?
    let server: String?
  }

  static let lifetime = 600

  let device: String
  let challenge: String
  let server: String
  /// In seconds since 1970.
  let created: Int

  init(for request: Request, device: String, at now: Int) throws(LocalRequestError) {
    challenge = try (request.challenge ?? "").printable("challenge", upTo: 1024)
    server = try (request.server ?? "").printable("server", upTo: 1024)
    self.device = device
    created = now
  }
}
