import FoundationEssentials
import SallyportCrypto
import SallyportWire

/// A server's demand for credentials.
public struct Challenge: Sendable {
  /// An HTTP authentication scheme that the library can answer.
  public struct Method: Hashable, Sendable, CustomStringConvertible {
    /// Basic authentication, which sends the password itself to the server.
    public static let basic = Method(description: "Basic")
    /// Kerberos authentication. The user is `user@REALM`.
    public static let negotiate = Method(description: "Negotiate")

    /// The method's name in HTTP.
    public let description: String
  }

  /// What a challenge handler decides.
  public enum Answer: Sendable {
    /// Answers with this name and password. If they fail, the handler is asked again.
    case use(user: String, password: String)
    /// Goes on to the next method that the server offers. After the last, the task gets the 401.
    case refuseMethod
    /// Ends the task, which throws a `ClientError` with `cancelled`.
    case cancel
  }

  /// The method that the server asks for.
  public let method: Method
  /// The name or address of the server that asks. After a redirect, it may not be the one that the app named.
  public let host: String
  /// The port of the server that asks.
  public let port: UInt16
  /// The server's name for the area that the credentials protect, if it gives one.
  public let realm: String?
  /// Whether the answer travels over TLS.
  public let isSecure: Bool
  /// How many answers of this method have failed in this task.
  public internal(set) var previousFailureCount = 0
  /// The reason why the last answer failed, for a person. It may quote a KDC.
  public internal(set) var previousFailure: String?

  /// Returns the challenges in `WWW-Authenticate` (RFC 9110 §11.6.1) for `methods`, in the order of `methods`.
  static func all(in headers: HeaderFields, from origin: Origin, among methods: [Method]) -> [Challenge] {
    var offers: [(scheme: String, realm: String?)] = []
    for member in headers.members(of: "WWW-Authenticate") {
      // A member is a parameter of the challenge before it, or a scheme with its first parameter.
      let (word, rest) = member.halves(at: " ")
      let startsChallenge = word.isToken && rest?.hasPrefix("=") != true
      if startsChallenge { offers.append((word.lowercased(), nil)) }
      if let (name, value) = (startsChallenge ? rest : member)?.parameter, name == "realm", !offers.isEmpty {
        offers[offers.count - 1].realm = value
      }
    }
    return methods.compactMap { method in
      offers.first { $0.scheme == method.description.lowercased() }.map {
        Challenge(
          method: method, host: origin.server.host.description, port: origin.server.port, realm: $0.realm,
          isSecure: origin.scheme == .https)
      }
    }
  }
}

extension Challenge {
  /// Returns the challenge as it is repeated after answers that failed for these reasons.
  func repeated(after failures: [String]) -> Challenge {
    var challenge = self
    challenge.previousFailureCount = failures.count
    challenge.previousFailure = failures.last
    return challenge
  }
}

/// A user's name and password.
struct UserPassword: Equatable, Sendable {
  let user: String
  let password: String

  /// The `Authorization` value for Basic (RFC 7617), in UTF-8.
  var basicAuthorization: String { "Basic " + Base64.encode(Array("\(user):\(password)".utf8)) }
}

extension URL {
  var credential: UserPassword? {
    user(percentEncoded: false).map { UserPassword(user: $0, password: password(percentEncoded: false) ?? "") }
  }
}
