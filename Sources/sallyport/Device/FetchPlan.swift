import FoundationEssentials
import SallyportClient
import SallyportConfiguration
import SallyportWire

/// The requests and settings that the options of `fetch` ask for. The options have curl's names where curl has them.
struct FetchPlan {
  static let options: [Option] = [
    .method, .header, .data, .uploadFile, .output, .include, .user, .kdc, .certificate, .noCache, .noCookies, .maxTime,
    .fail,
    .silent,
    Option(flag: "--json", help: "Print each task's record on a line, in place of the bodies"),
  ]

  let requests: [Request]
  let output: String?
  let printsBodies: Bool
  let printsHeads: Bool
  let failsOnError: Bool
  let isQuiet: Bool
  private(set) var configuration = SessionConfiguration()

  init(_ arguments: Arguments) throws(CommandFailure) {
    let headers = try Self.headers(in: arguments)
    let body = try Self.body(in: arguments)
    let method = arguments.value(of: .method) ?? (arguments.has(.uploadFile) ? "PUT" : body == nil ? "GET" : "POST")
    requests = try arguments.operands.map { text throws(CommandFailure) in
      guard let url = URL(string: text.contains("://") ? text : "https://\(text)"), url.host()?.isEmpty == false,
        ["http", "https"].contains(url.scheme?.lowercased())
      else { throw arguments.usageError("\(text.quoted) is no https:// or http:// URL") }
      return Request(url: url, method: method, headers: headers, body: body)
    }
    output = arguments.value(of: .output)
    guard output == nil || requests.count == 1 else { throw arguments.usageError("--output takes the body of one URL") }
    printsBodies = output == nil && !arguments.has(.json)
    printsHeads = printsBodies && arguments.has(.include)
    failsOnError = arguments.has(.fail)
    isQuiet = arguments.has(.silent)

    // Typing http:// is the exception that App Transport Security asks for. No redirect may drop TLS.
    configuration.plainHTTPHosts = ["*"]
    configuration.redirectHandler = { response, next in
      guard (try? HTTPURL(response.url))?.origin.scheme == .https,
        (try? HTTPURL(next.url))?.origin.scheme == .http
      else {
        return next
      }
      throw ClientError(
        .plaintextRefused, "the server redirects from https:// to \(next.url.absoluteString); fetch that to follow it")
    }
    if arguments.has(.noCache) { configuration.cacheCapacity = 0 }
    if arguments.has(.noCookies) { configuration.cookies = .off }
    if let seconds = try arguments.seconds(of: .maxTime) {
      configuration.resourceTimeout = .seconds(seconds)
      configuration.requestTimeout = .seconds(seconds)
    }
    try authenticate(as: arguments)
  }

  private mutating func authenticate(as arguments: Arguments) throws(CommandFailure) {
    if let path = arguments.value(of: .certificate) {
      let archive = Data(try arguments.contents(ofFileAt: path, for: .certificate))
      let password = try arguments.secret("SALLYPORT_CERT_PASSWORD", prompt: "Password of \(path.printable)")
      do { configuration.clientIdentities = [try ClientIdentity(pkcs12: archive, password: password)] } catch {
        throw arguments.usageError("\(error)")
      }
    }
    for text in arguments.values(of: .kdc) {
      let parts = text.split(separator: "=", maxSplits: 1).map(String.init)
      guard parts.count == 2, Endpoint(parts[1], defaultPort: 88) != nil else {
        throw arguments.usageError("--kdc takes REALM=HOST or REALM=HOST:PORT, and not \(text.quoted)")
      }
      configuration.kerberos.kdcs[parts[0], default: []].append(parts[1])
    }
    guard let user = arguments.value(of: .user) else { return }
    configuration.kerberos.user = user
    let password = try arguments.secret("SALLYPORT_SERVER_PASSWORD", prompt: "Password of \(user.printable)")
    // As with curl, a redirect to another server doesn't get it.
    let servers = requests.compactMap { try? HTTPURL($0.url).origin }
    configuration.challengeHandler = { challenge in
      if let cause = challenge.previousFailure { Terminal.note("sallyport: \(challenge.method): \(cause)".printable) }
      let isNamed = servers.contains {
        $0.server.host == Host(challenge.host)
          && ($0.server.port == challenge.port || ($0.server.port, challenge.port) == (80, 443))
      }
      return isNamed && challenge.previousFailureCount == 0 ? .use(user: user, password: password) : .refuseMethod
    }
  }

  private static func headers(in arguments: Arguments) throws(CommandFailure) -> HeaderFields {
    var headers = HeaderFields()
    for line in arguments.values(of: .header) {
      guard let colon = line.firstIndex(of: ":") else { throw arguments.usageError("--header takes 'Name: value'") }
      headers.add(String(line[..<colon]), String(line[colon...].dropFirst()))
    }
    if arguments.has(.data), headers["Content-Type"] == nil {
      headers["Content-Type"] = "application/x-www-form-urlencoded"
    }
    return headers
  }

  private static func body(in arguments: Arguments) throws(CommandFailure) -> Request.Body? {
    guard !arguments.has(.data) || !arguments.has(.uploadFile) else {
      throw arguments.usageError("give either --data or --upload-file")
    }
    return arguments.value(of: .data).map { .data(Data($0.utf8)) }
      ?? arguments.value(of: .uploadFile).map { .file(.path($0)) }
  }
}

extension Option {
  fileprivate static let method = Option(flag: "--request", valueName: "METHOD", help: "The method")
  fileprivate static let header = Option(
    flag: "--header", valueName: "FIELD", help: "As 'Name: value'", isRepeatable: true)
  fileprivate static let data = Option(flag: "--data", valueName: "TEXT", help: "A body to POST")
  fileprivate static let uploadFile = Option(flag: "--upload-file", valueName: "FILE", help: "A body to PUT")
  fileprivate static let output = Option(
    flag: "--output", valueName: "FILE", help: "Save the body; run it again to resume a download that broke off")
  fileprivate static let include = Option(
    flag: "--include", help: "Print the status and fields before each body")
  fileprivate static let user = Option(
    flag: "--user", valueName: "USER",
    help: "Answer Basic, or as USER@REALM Kerberos; the password is SALLYPORT_SERVER_PASSWORD, or is asked for")
  fileprivate static let kdc = Option(
    flag: "--kdc", valueName: "REALM=HOST", help: "A realm's KDC (default: the realm's own name, port 88)",
    isRepeatable: true)
  fileprivate static let certificate = Option(
    flag: "--cert", valueName: "FILE",
    help: "A PKCS #12 identity; the password is SALLYPORT_CERT_PASSWORD, or is asked for")
  fileprivate static let noCache = Option(flag: "--no-cache", help: "Neither read nor fill the store's cache")
  fileprivate static let noCookies = Option(flag: "--no-cookies", help: "Neither send nor keep cookies")
  fileprivate static let maxTime = Option(
    flag: "--max-time", valueName: "DURATION", help: "The limit for each URL, as in 30s")
  fileprivate static let fail = Option(flag: "--fail", help: "Exit with 1 if a server answers 400 or above")
  fileprivate static let silent = Option(flag: "--silent", help: "Show no waterfall and no progress")
}
