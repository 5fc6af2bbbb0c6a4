import SallyportCrypto

/// SCEP's three layers, each by itself, since a changed message fails its signature before its envelope is opened.
struct SCEPHarness {
  private let gateway: CertifiedKey
  private let undecryptable: SCEPFailure?

  init() throws {
    gateway = try CertificateTemplate(.client, commonName: "scep", days: 1).issue()
    undecryptable = Self.failure(of: [], for: gateway)
  }

  private static func failure(of envelope: [UInt8], for recipient: CertifiedKey) -> SCEPFailure? {
    do {
      _ = try SCEPRequest(envelope: envelope, for: recipient)
      return nil
    } catch {
      return error
    }
  }

  func message(_ input: [UInt8]) throws {
    guard let message = try? SCEPMessage(der: input) else { return }
    try require((try? message.decrypt(with: gateway)) == nil, "nothing decrypts under a key that nobody has seen")
    let reply = try? message.reply(refusingWith: SCEPFailure(.badRequest, "No."), from: gateway)
    try require(reply != nil, "a message that can be parsed can be refused")
  }

  func envelope(_ input: [UInt8]) throws {
    let failure = Self.failure(of: input, for: gateway)
    try require(failure != nil && failure == undecryptable, "every failure to decrypt gets one answer")
  }

  func request(_ input: [UInt8]) throws {
    guard let request = try? CertificateRequest(der: input) else { return }
    try require(request.challengePassword?.count ?? 0 < input.count, "the challenge is a part of the request")
    try require((try? CertificateRequest(der: input + [0])) == nil, "no byte may follow a request")
  }
}
