import SallyportConfiguration
import SallyportPolicy
import SallyportTransport
import SallyportWire

extension Command {
  static let explain = Command(
    name: "explain", summary: "Say which rule decides a request, and why; exit with 0 if allowed and 1 if refused",
    operands: [
      Operand(name: "HOST:PORT", help: "The target; a URL also has its path checked, and a bare host means port 443")
    ],
    options: [.user, .group, .app, .method, .live, .config, .noSecrets, .json] + Option.adminAPI,
    example: "sallyport explain wiki.corp.example:443 --user alice --group staff", run: runExplain)
}

extension Option {
  fileprivate static let user = Option(flag: "--user", valueName: "USER", help: "Who asks", isRequired: true)
  fileprivate static let group = Option(
    flag: "--group", valueName: "GROUP", help: "A group in the user's credential (default: those of the user's tokens)",
    isRepeatable: true)
  fileprivate static let app = Option(flag: "--app", valueName: "ID", help: "The app that asks")
  fileprivate static let method = Option(
    flag: "--method", valueName: "METHOD", help: "The method of the request for a URL (default: GET)")
  fileprivate static let live = Option(
    flag: "--live",
    help: "Ask the running gateway, which knows devices and disabled users, and may have an older configuration")
}

extension ConfigurationOutline {
  /// The access rules as a gateway on this machine would apply them.
  func accessPolicy() throws(CommandFailure) -> AccessPolicy {
    let interfaceAddresses: Set<IPAddress>
    do { interfaceAddresses = try IPAddress.interfaceAddresses() } catch {
      throw .failed("cannot list this machine's addresses: \(error)")
    }
    return AccessPolicy(
      accessList: accessList, hosts: hosts, listeners: listeners, interfaceAddresses: interfaceAddresses)
  }
}

private func runExplain(_ arguments: Arguments) throws(CommandFailure) {
  guard let target = RequestTarget(arguments.operands[0]) else {
    throw arguments.usageError(
      "\(arguments.operands[0].quoted) is not a target; write \(RequestTarget.forms), without a user, "
        + "and an international name in its xn-- form")
  }
  let identity = Identity(
    user: arguments.value(of: .user) ?? "", groups: arguments.values(of: .group), app: arguments.value(of: .app))
  guard target.scheme != nil || !arguments.has(.method) else {
    throw arguments.usageError("--method needs a URL as the target")
  }
  let method = arguments.value(of: .method)?.uppercased() ?? "GET"
  let explanation: Explanation
  if arguments.has(.live) || arguments.has(.adminURL) {
    guard !arguments.has(.noSecrets) else {
      throw arguments.usageError("--no-secrets is for the file, so it takes no --live or --admin")
    }
    let client = try AdminClient(arguments)
    let query: AdminClient.Query =
      [("target", arguments.operands[0]), ("method", method), ("user", identity.user), ("app", identity.app)]
      + identity.groups.map { ("group", $0) }
    do { explanation = try client.call(.get, "explain", query: query) } catch { throw error.failure }
  } else {
    if let option = Option.adminAPI.first(where: arguments.has) {
      throw arguments.usageError("\(option.flag) needs --live or --admin")
    }
    let configuration = try arguments.configurationOutline()
    explanation = Explanation(
      of: target, method: method, path: RequestedResource.path(in: arguments.operands[0]), for: identity,
      under: try configuration.accessPolicy(), directory: configuration.userDirectory,
      blocked: configuration.blockedProtocols,
      registry: configuration.database.map { _ in RegistryFacts(entitlements: configuration.entitlements) },
      atUnixTime: Instant.unixTime)
  }
  try arguments.has(.json) ? Terminal.print(json: explanation) : Terminal.print(explanation.text)
  guard explanation.isAllowed else { throw .alreadyReported }
}

extension Explanation {
  fileprivate var text: String {
    let membership = groups.isEmpty ? "no groups" : "groups: " + groups.joined(separator: ", ")
    let requester = "\(user) (\(membership)\(app.map { "; app: \($0)" } ?? ""))"
    let summary = isAllowed ? "Allowed: \(requester) may reach" : "Refused (\(outcome)): \(requester) may not reach"
    let subject = target + (request.map { " with \($0)" } ?? "")
    return (["\(summary) \(subject).", reason] + notes.map { "  - \($0)" }).map(\.printable).joined(separator: "\n")
  }
}
