import SallyportDeviceProtocol
import SallyportMetrics
import SallyportProxy

extension Termination {
  /// Why the gateway refuses, for the person whom it refuses.
  ///
  /// All refusals by the rules read the same, so nobody learns which servers are listed for others. The cause is given
  /// only where the refusal's own response gives it.
  var explanation: String {
    let because = cause.map { ": \($0)." } ?? "."
    return switch outcome {
    case .notAllowed: reasonNotAllowed
    case .misdirected: "The app connected to one server, and then sent it a request for another."
    case .plaintextRefused: "This server needs an encrypted connection. Use https:// in its address."
    case .addressProhibited: "This server is at an address that the gateway may not connect to."
    case .sniMismatch: "The app connected to this server, and then asked for another one."
    case .revoked: "Your access ended while the connection was open."
    case .rateLimited: "You were over your limit" + because
    case .unauthenticated: "The certificate or token has expired, or is no longer accepted."
    case .userDisabled: "Your account is disabled, or has ended."
    case .notEntitled: "The app may not connect" + because
    case .deviceBlocked: "The device is blocked. It was reported lost, or an administrator blocked it."
    case .deviceLocked: "The device is locked until it is given an unlock key."
    case .deviceWiped: "An administrator has wiped the device."
    case .kerberosRefused: "The gateway may not sign you on to this server."
    case .registryUnavailable: "The gateway could not check who you are. Try again."
    default: "The gateway does not forward this kind of request."
    }
  }
}

extension HTML {
  /// A time in UTC, since a page without a script can't know the reader's zone.
  static func time(_ unixTime: Int) -> HTML {
    let text = Timestamp(unixTime: unixTime).text
    let clock = text.drop { $0 != "T" }.dropFirst().prefix(5)
    return #"<time datetime="\#(text)">\#(String(text.prefix { $0 != "T" })) \#(String(clock)) UTC</time>"#
  }

  /// How long ago something happened, in the largest whole unit.
  static func age(of unixTime: Int, at now: Int) -> HTML {
    let units = [(seconds: 86400, name: "day"), (seconds: 3600, name: "hour"), (seconds: 60, name: "minute")]
    guard let unit = units.first(where: { now - unixTime >= $0.seconds }) else { return "just now" }
    let count = (now - unixTime) / unit.seconds
    return "\(count) \(unit.name)\(count == 1 ? "" : "s") ago"
  }

  /// The offer to sign in again. `purpose` completes "To ...".
  static func freshSignIn(to purpose: String) -> HTML {
    """
    <p>To \(purpose), confirm first that it is you.</p>
    <div class="actions">\
    <a id="sign-in-again" class="button" href="\(Portal.home)sign-in?fresh=1">Sign in again</a></div>
    """
  }

  /// A command line. It is wrapped between its parts where they fit, since a break inside `--store` misleads.
  static func command(_ parts: [String]) -> HTML {
    let spans = parts.enumerated().map { index, part -> HTML in "\(index == 0 ? "" : " ")<span>\(part)</span>" }
    return #"<pre id="command">\#(spans)</pre>"#
  }
}
