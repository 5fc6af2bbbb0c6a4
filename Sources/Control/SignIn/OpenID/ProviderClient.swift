import SallyportConfiguration
import SallyportCrypto
import SallyportMetrics
import SallyportProxy
import SallyportTransport
import SallyportWire

/// The gateway as a client of the OpenID provider, on one worker. Each completion is called once, on its loop.
struct ProviderClient {
  typealias Completion<Value> = (Result<Value, SignInFailure>) -> Void

  /// What all workers have fetched from the provider under one configuration.
  final class Cache: Sendable {
    let tls: TLSClientProfile
    fileprivate let metadata = CachedDocument<ProviderMetadata>()
    fileprivate let keys = CachedDocument<[ProviderObject]>()

    init(tls: TLSClientProfile) {
      self.tls = tls
    }
  }

  private struct KeySet: Decodable {
    let keys: [ProviderObject]
  }

  private static var limits: DirectRequest.Limits { DirectRequest.Limits(timeout: .seconds(10), bodySize: 512 << 10) }
  /// The `max_age` of a fresh sign-in, in seconds. Some providers take 0 for none.
  private static let freshAge = 60

  let settings: Configuration.OIDC
  let cache: Cache
  let worker: Worker

  /// Gives the address at which the provider signs somebody in.
  ///
  /// This asks for the discovery document anew, as often as its rate allows. So when the provider is down, people get
  /// the gateway's explanation and not their browser's error.
  func authorizationURL(for request: AuthorizationRequest, state: String, completion: @escaping Completion<String>) {
    metadata(acceptingCopy: false) { result in
      completion(
        result.map { metadata in
          metadata.authorization.adding([
            "response_type": "code",
            "client_id": settings.clientID,
            "redirect_uri": request.redirectURI,
            "scope": (settings.scopes ?? metadata.usualScopes).joined(separator: " "),
            "state": state,
            "nonce": request.nonce,
            "code_challenge": request.verifier.s256,
            "code_challenge_method": "S256",
            "prompt": request.isFresh ? "login" : nil,
            "max_age": request.isFresh ? String(Self.freshAge) : nil,
          ])
        })
    }
  }

  /// Redeems the code of the provider's redirect, and gives the person for whom it was issued.
  func person(withCode code: String, for request: AuthorizationRequest, completion: @escaping Completion<Person>) {
    /// Makes the completion of one step, which ends the sign-in if that step or `next` fails.
    func step<Value>(_ next: @escaping (Value) throws(SignInFailure) -> Void) -> Completion<Value> {
      { result in
        do throws(SignInFailure) { try next(result.get()) } catch { completion(.failure(error)) }
      }
    }
    func identify(by token: IDToken, _ tokens: ProviderObject, _ metadata: ProviderMetadata) throws(SignInFailure) {
      guard Person.needsUserInfo(beside: token, under: settings), let url = metadata.userInfo else {
        return completion(.success(try Person(token, userInfo: nil, under: settings)))
      }
      let found = step { (userInfo: ProviderObject) throws(SignInFailure) in
        completion(.success(try Person(token, userInfo: userInfo, under: settings)))
      }
      try userInfo(at: url, with: tokens, completion: found)
    }
    func verify(_ tokens: ProviderObject, _ metadata: ProviderMetadata) throws(SignInFailure) {
      guard let text = tokens.text("id_token") else { throw .provider("the token endpoint sent no id_token") }
      let verified = step { (payload: [UInt8]) throws(SignInFailure) in
        try identify(by: IDToken(payload, for: request, under: settings, at: Instant.unixTime), tokens, metadata)
      }
      payload(of: try SignedToken(text), keysAt: metadata.keys, completion: verified)
    }
    let discovered = step { (metadata: ProviderMetadata) in
      let redeemed = step { (tokens: ProviderObject) throws(SignInFailure) in try verify(tokens, metadata) }
      redeem(code, for: request, at: metadata, completion: redeemed)
    }
    metadata(acceptingCopy: true, completion: discovered)
  }

  /// Fetches the discovery document unless there is a recent copy, so that the host of the sign-in page is known.
  func findSignInHost() {
    metadata(acceptingCopy: true) { _ in }
  }

  private func metadata(acceptingCopy: Bool, completion: @escaping Completion<ProviderMetadata>) {
    let base = settings.issuer.dropLast(settings.issuer.hasSuffix("/") ? 1 : 0)
    guard let url = ProviderURL(base + "/.well-known/openid-configuration") else {
      return completion(.failure(.provider("directory.oidc.issuer is not an https:// URL")))
    }
    func fetch(_ finish: @escaping Completion<ProviderMetadata>) {
      send(url.request(), to: url) { (result: Result<ProviderObject, SignInFailure>) in
        let metadata = Result { () throws(SignInFailure) in try ProviderMetadata(result.get(), of: settings.issuer) }
        if let host = try? metadata.get().authorization.server.host { worker.shared.signInHost.withLock { $0 = host } }
        finish(metadata)
      }
    }
    cache.metadata.get(on: worker.loop, where: { _ in acceptingCopy }, fetch: fetch, completion: completion)
  }

  private func redeem(
    _ code: String, for request: AuthorizationRequest, at metadata: ProviderMetadata,
    completion: @escaping Completion<ProviderObject>
  ) {
    let form: URLQuery = [
      "grant_type": "authorization_code",
      "code": code,
      "redirect_uri": request.redirectURI,
      "code_verifier": request.verifier,
      "client_id": metadata.takesSecretInForm ? settings.clientID : nil,
      "client_secret": metadata.takesSecretInForm ? settings.clientSecret : nil,
    ]
    let body = Array(form.description.utf8)
    var head = metadata.token.request()
    head.method = .post
    head.hasBody = true
    head.contentLength = body.count
    head.fields.append("Content-Type", "application/x-www-form-urlencoded")
    if !metadata.takesSecretInForm {
      // RFC 6749 §2.3.1 has both parts escaped.
      let credentials = settings.clientID.percentEncoded + ":" + settings.clientSecret.percentEncoded
      head.fields.append("Authorization", "Basic " + Base64.encode(Array(credentials.utf8)))
    }
    send(head, body: body, to: metadata.token, completion: completion)
  }

  /// Gives the token's payload if its signature is good. If no known key verifies it, the keys may have been rotated.
  private func payload(of token: SignedToken, keysAt url: ProviderURL, completion: @escaping Completion<[UInt8]>) {
    func fetch(_ finish: @escaping Completion<[ProviderObject]>) {
      send(url.request(), to: url) { (result: Result<KeySet, SignInFailure>) in finish(result.map(\.keys)) }
    }
    func includesSigner(_ keys: [ProviderObject]) -> Bool {
      token.payload(verifiedBy: keys) != nil
    }
    cache.keys.get(on: worker.loop, where: includesSigner, fetch: fetch) { result in
      let cause =
        "none of the provider's keys verifies the ID token's signature "
        + "(alg \(token.algorithm), kid \(token.keyID?.logExcerpt ?? "missing"))"
      completion(result.flatMap { token.payload(verifiedBy: $0).map(Result.success) ?? .failure(.unproven(cause)) })
    }
  }

  private func userInfo(
    at url: ProviderURL, with tokens: ProviderObject, completion: @escaping Completion<ProviderObject>
  )
    throws(SignInFailure)
  {
    guard let token = try? tokens.text("access_token")?.printable("access_token", upTo: 32 << 10) else {
      throw .provider("the token endpoint sent no access_token that a header can carry")
    }
    var head = url.request()
    head.fields.append("Authorization", "Bearer " + token)
    send(head, to: url, completion: completion)
  }

  private func send<Answer: Decodable>(
    _ head: RequestHead, body: [UInt8] = [], to url: ProviderURL, completion: @escaping Completion<Answer>
  ) {
    DirectRequest(head, body: body, to: url.server, tls: cache.tls, limits: Self.limits, on: worker).start { result in
      switch result {
      case .success(let response) where response.status == 200:
        let answer = try? Answer(json: response.body)
        completion(
          answer.map(Result.success) ?? .failure(.provider("\(url.text) did not send the JSON that it should")))
      case .success(let response): completion(.failure(Self.failure(of: response, from: url, to: head.method)))
      case .failure(let termination):
        completion(.failure(.provider("cannot get \(url.text): \(termination.cause ?? termination.outcome.rawValue)")))
      }
    }
  }

  /// Describes an error response. Anybody can bring a wrong code, so the token endpoint's refusal is no outage.
  private static func failure(of response: DirectRequest.Response, from url: ProviderURL, to method: Method)
    -> SignInFailure
  {
    let answer = try? ProviderObject(json: response.body)
    let details = ["error", "error_description"].compactMap { answer?.text($0)?.logExcerpt }
    let cause = (["\(url.text) answered \(response.status)"] + details).joined(separator: " ")
    if answer?.text("error") == "invalid_client" {
      return .provider(cause + "; check directory.oidc.client_id and client_secret_file")
    }
    return method == .post && (400..<500).contains(response.status) ? .unproven(cause) : .provider(cause)
  }
}
