import FoundationEssentials
import Glibc
import SallyportConfiguration
import SallyportCrypto
import SallyportTransport
import SallyportWire

/// A client for the admin API of the gateway that a configuration describes.
final class AdminClient {
  typealias Query = [(name: String, value: String?)]

  /// The path that follows `/api/v1/`. A literal is one segment, and a slash inside a segment is sent escaped.
  struct Route: ExpressibleByStringLiteral, ExpressibleByArrayLiteral {
    let segments: [String]

    init(stringLiteral segment: String) { segments = [segment] }
    init(arrayLiteral segments: String...) { self.segments = segments }
  }

  /// The reason why a call gave no result.
  struct CallError: Error {
    /// The HTTP status. Nil if the gateway did not answer.
    var status: Int?
    let problem: String

    var failure: CommandFailure { .failed(problem) }
  }

  static let tokenVariable = "SALLYPORT_ADMIN_TOKEN"
  private static let sizeLimit = 128 << 20

  private let path: String
  private let ownToken: String?
  private let loop: EventLoop
  private var access: AdminAccess

  init(_ arguments: Arguments) throws(CommandFailure) {
    path = arguments.configurationPath
    ownToken = environmentValue(Self.tokenVariable).map { String($0.trimmed) }
    // Falling back on the file would act under another name, and perhaps with more rights.
    if let ownToken, ownToken.isEmpty || !ownToken.utf8.allSatisfy({ (0x20...0x7E).contains($0) }) {
      throw arguments.usageError("\(Self.tokenVariable) is set, but not to one line of ASCII")
    }
    do { access = try AdminAccess.load(path: path, token: ownToken) } catch {
      throw CommandFailure(status: CommandFailure.usageStatus, message: error.description)
    }
    do { loop = try EventLoop() } catch { throw .failed("cannot start an event loop: \(error)") }
  }

  /// Reloads the address and credentials, for a command that outlasts a change of the token or the certificate. A file
  /// that is half written changes nothing.
  func readConfigurationAgain() {
    access = (try? AdminAccess.load(path: path, token: ownToken)) ?? access
  }

  /// Makes a call, and decodes its JSON answer. A query item without a value is left out.
  func call<Answer: Decodable>(
    _ method: Method, _ route: Route, query: Query = [], body: (any Encodable)? = nil,
    timeout: Interval = .seconds(10)
  ) throws(CallError) -> Answer {
    try decode(send(method, route, query: query, body: body, timeout: timeout))
  }

  func decode<Answer: Decodable>(_ json: some Sequence<UInt8>) throws(CallError) -> Answer {
    guard let answer = try? JSONDecoder().decode(Answer.self, from: Data(json)) else {
      throw CallError(problem: "the answer from \(access.address) is not what a Sallyport of this version sends")
    }
    return answer
  }

  /// Makes a call as `call` does, but returns the answer's bytes.
  func send(
    _ method: Method, _ route: Route, query: Query = [], body: (any Encodable)? = nil,
    timeout: Interval = .seconds(10)
  ) throws(CallError) -> [UInt8] {
    let json: [UInt8]
    let tls: TLSClientProfile?
    do {
      json = try body.map { Array(try JSONEncoder().encode($0)) } ?? []
      tls = try access.key.map { try TLSClientProfile(onlyKey: $0) }
    } catch {
      throw CallError(problem: "cannot prepare the call: \(error)")
    }
    // Only for the call, so that `sallyport tail | head` still ends quietly.
    let onBrokenPipe = signal(SIGPIPE, SIG_IGN)
    defer { signal(SIGPIPE, onBrokenPipe) }
    let response: BlockingExchange.Response
    do {
      response = try BlockingExchange.send(
        head(method, route, query: query, bodySize: json.count), body: json, to: access.address, tls: tls,
        timeout: timeout, sizeLimit: Self.sizeLimit, on: loop)
    } catch {
      throw CallError(problem: problem(with: error, after: timeout))
    }
    guard (200..<300).contains(response.status) else {
      throw CallError(status: response.status, problem: problem(with: response))
    }
    return response.body
  }

  private func head(_ method: Method, _ route: Route, query: Query, bodySize: Int) -> RequestHead {
    let items = query.compactMap { item in item.value.map { "\(item.name)=\($0.percentEncoded)" } }
    let segments = route.segments.map(\.percentEncoded).joined(separator: "/")
    let target = "/api/v1/\(segments)" + (items.isEmpty ? "" : "?" + items.joined(separator: "&"))
    let authority = access.address.description
    var head = RequestHead()
    head.method = method
    head.authorityRange = head.fields.store(authority.utf8Span.span)
    head.pathRange = head.fields.store(target.utf8Span.span)
    head.fields.append("Authorization", "Bearer \(access.token)")
    if bodySize > 0 { head.fields.append("Content-Type", "application/json") }
    head.hasBody = bodySize > 0
    head.contentLength = method == .get ? nil : bodySize
    return head
  }

  private var staleConfigurationHint: String {
    "the running gateway probably still has an older \(path); send it SIGHUP to load the new one"
  }

  private func problem(with response: BlockingExchange.Response) -> String {
    let firstLine = response.body.prefix(2000).prefix { $0 != .lineFeed }
    let message = String(decoding: firstLine, as: UTF8.self).printable
    return switch response.status {
    case 401 where ownToken != nil:
      "the gateway at \(access.address) does not take the token in \(Self.tokenVariable); list it in admin.tokens, and reload"
    case 401: "the gateway at \(access.address) does not take the token in admin.token_file: \(staleConfigurationHint)"
    case 404 where message.hasPrefix("The API is off"):
      "the API at \(access.address) is off: \(staleConfigurationHint)"
    case 400 where access.key == nil && message.contains("https://"):
      "\(access.address) speaks TLS, but there is no admin.tls: \(staleConfigurationHint)"
    case 400, 409, 422: message
    default: "\(access.address) answered \(response.status): \(message)"
    }
  }

  private func problem(with failure: BlockingExchange.Failure, after timeout: Interval) -> String {
    let address = access.address
    return switch failure {
    case .dial(.system(let error)) where error.code == ECONNREFUSED:
      "nothing listens at \(address); start the gateway, or restart it if admin.listen has changed"
    case .dial(.system(let error)): "cannot connect to \(address): \(error)"
    case .dial(.tls(let failure)) where failure.cause == .certificate:
      "the key that \(address) shows is not that of admin.tls.certificate: \(staleConfigurationHint)"
    case .dial(.tls(let failure)): "TLS with \(address) failed (\(failure.detail)): \(staleConfigurationHint)"
    case .broken(.malformed): "what listens at \(address) does not speak HTTP"
    case .dial, .broken: "\(address) closed the connection before its answer was whole"
    case .timedOut: "\(address) did not answer within \(Int(timeout.inSeconds)) seconds"
    case .tooLarge: "the answer from \(address) is larger than \(Self.sizeLimit >> 20) MiB"
    }
  }
}

extension String {
  fileprivate var percentEncoded: String {
    utf8.map { byte in
      byte.isLetter || byte.isDigit || "-._~".utf8.contains(byte)
        ? String(Unicode.Scalar(byte)) : "%" + String(0x100 + Int(byte), radix: 16, uppercase: true).dropFirst()
    }.joined()
  }
}
