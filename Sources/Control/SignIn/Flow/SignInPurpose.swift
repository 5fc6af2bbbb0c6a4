import SallyportCrypto
import SallyportWire

/// What a sign-in is for, and so where it ends.
enum SignInPurpose: Codable, Sendable {
  /// A session in the portal.
  case portal(isFresh: Bool)
  /// A code for the command that listens on a loopback port (RFC 8252).
  case device(LoopbackClient)
  /// A code for the console's tab that has the verifier of this challenge.
  case console(challenge: String)
  /// A code for the published host at which a browser has no session.
  case visit(VisitRequest)

  var isFresh: Bool {
    if case .portal(let isFresh) = self { isFresh } else { false }
  }

  /// Completes "a sign-in for ...".
  var noun: String {
    switch self {
    case .portal: "the portal"
    case .device: "a device"
    case .console: "the console"
    case .visit(let visit): visit.host
    }
  }
}

/// The command or app that waits for a sign-in, as its request describes it.
struct LoopbackClient: Codable, Sendable {
  private static let stateSizeLimit = 128

  let challenge: String
  /// The digest of the public key that its certificate is to have, in hexadecimal.
  let key: String
  private let port: UInt16
  private let state: String

  init(_ request: LocalRequest) throws(LocalRequestError) {
    challenge = try request.challenge()
    key = try request.requiredParameter("key", "a SHA-256 digest in hexadecimal") { Digest(hex: $0)?.hex }
    port = try request.requiredParameter("port", "a port from 1024 to 65535") { text in
      UInt16(text).flatMap { $0 >= 1024 ? $0 : nil }
    }
    state = try request.requiredParameter("state", "up to \(Self.stateSizeLimit) characters of printable ASCII") {
      try? $0.printable("state", upTo: Self.stateSizeLimit)
    }
  }

  /// Returns the address at which it is told how the sign-in has ended. A request chooses only the port.
  func url(code: String? = nil, error: String? = nil) -> String {
    "http://127.0.0.1:\(port)/?\(["state": state, "code": code, "error": error] as URLQuery)"
  }
}

extension LocalRequest {
  /// Returns the S256 challenge to which a code is to be bound.
  func challenge() throws(LocalRequestError) -> String {
    try requiredParameter("challenge", "a SHA-256 digest in URL-safe Base64") { text in
      Base64.decode(fromURL: text[...]).flatMap { $0.count == Digest.byteCount ? Base64.encodeForURL($0) : nil }
    }
  }

  fileprivate func requiredParameter<Value>(_ name: String, _ form: String, parse: (String) -> Value?)
    throws(LocalRequestError) -> Value
  {
    guard let value = try parameter(name, form, parse: parse) else {
      throw LocalRequestError(400, "The address has no \(name).")
    }
    return value
  }
}
