import SallyportCrypto

/// A new key, and the request for its certificate.
struct KeyRequest: Sendable {
  struct Answer: Decodable {
    let device: String
    let certificate: String
  }

  let key: String
  let csr: String

  init() throws {
    let key = try PrivateKey()
    self.key = try key.pem()
    csr = try CertificateRequest(for: key).pem()
  }
}
