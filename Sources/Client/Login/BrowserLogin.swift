import FoundationEssentials
import SallyportCrypto
import SallyportDeviceCore
import SallyportSecureStore
import SallyportWire

/// One sign-in through a browser, from the address that is opened to the enrolment in the store.
struct BrowserLogin: Sendable {
  /// The store that gets the enrolment.
  enum Destination: Sendable {
    case existing(SecureStore)
    /// A store that is made only once the user has signed in, so that a program that is ended earlier leaves none.
    case new(directory: String, secret: StoreSecret)
  }

  /// What the code is bound to, and only this process knows.
  private struct Secrets: Sendable {
    let verifier = randomText(count: 64)
    let key: String
    let csr: String
    let keyDigest: Digest

    /// Makes a new key. It blocks.
    init() throws {
      let privateKey = try PrivateKey()
      let request = try CertificateRequest(for: privateKey)
      guard let digest = request.publicKeyDigest else { throw ClientError(.localError, "the key can't be encoded") }
      key = try privateKey.pem()
      csr = try request.pem()
      keyDigest = digest
    }

    var challenge: String { Base64.encodeForURL(Digest(of: verifier.utf8Span.span).bytes) }
  }

  let destination: Destination
  let options: DeviceLogin.Options
  let proxy: URL?
  let appVersion: String?
  let timeout: Duration
  let open: @Sendable (URL) async throws -> Void

  /// Signs in, and returns the open store.
  @NetworkActor func run() async throws -> SecureStore {
    let (login, secrets) = try await blocking { (try plan(), try Secrets()) }
    let gateways = Gateway(urls: login.gateways, trust: Trust(login.trust), proxy: proxy)
    let client = GatewayClient(
      to: gateways, as: login.identity.map { .certificate($0.certificate, key: $0.key) }, simulator: gateways.simulator)
    defer { client.close() }
    // A wrong address or CA, or a password that the policy refuses, is reported before the user has gone to any trouble.
    let gateway = try await client.findGateway()
    if case .new(_, let secret) = destination { try await secret.check(against: client.passwordPolicy()) }
    client.close()

    if let simulator = client.simulator {
      let address = try address(at: gateway, port: 0, state: randomText(count: 32), secrets: secrets)
      let code = try await wait(for: simulator.signInCode(for: address), opening: address, by: client.clock)
      return try await redeem(code, secrets: secrets, as: login, through: client).0
    }
    let listener = try RedirectListener()
    do {
      let address = try address(at: gateway, port: listener.port, state: listener.state, secrets: secrets)
      let code = try await wait(for: listener.code, opening: address, by: client.clock)
      let (store, user) = try await redeem(code, secrets: secrets, as: login, through: client)
      await listener.finish(showing: .success(user: user))
      return store
    } catch {
      await listener.finish(showing: .failure(ClientError(wrapping: error)))
      throw error
    }
  }

  /// It blocks.
  private func plan() throws -> DeviceLogin {
    switch destination {
    case .existing(let store):
      return try DeviceLogin(options, stored: DeviceFiles(in: store).enrolment(), in: store.directory)
    case .new(let directory, let secret):
      let login = try DeviceLogin(options, stored: nil, in: directory)
      if secret.password == "" { throw ClientError(.badRequest, "the store's password is empty") }
      try SecureStore.checkCreation(at: directory)
      return login
    }
  }

  private func address(at gateway: Endpoint, port: UInt16, state: String, secrets: Secrets) throws -> URL {
    let query = "port=\(port)&challenge=\(secrets.challenge)&key=\(secrets.keyDigest.hex)&state=\(state)"
    guard let url = URL(string: "\(Origin(scheme: .https, server: gateway))/portal/login?\(query)") else {
      throw ClientError(.badRequest, "a browser can't open the gateway's address")
    }
    return url
  }

  @NetworkActor private func wait(for code: Promise<String>, opening address: URL, by clock: any ClientClock)
    async throws -> String
  {
    // The closure may not return until the browser has its last page, so nothing waits for it.
    let opening = Task {
      do { try await open(address) } catch { code.complete(.failure(error)) }
    }
    let timer = clock.makeTimer()
    timer.start(after: timeout) {
      opening.cancel()
      code.complete(.failure(ClientError(.timedOut, "the sign-in was not finished in time")))
    }
    defer {
      timer.cancel()
      // After a redirect, the closure is left to show the page.
      if code.result == nil { opening.cancel() }
    }
    return try await code.value()
  }

  @NetworkActor private func redeem(
    _ code: String, secrets: Secrets, as login: DeviceLogin, through client: GatewayClient
  ) async throws -> (SecureStore, user: String) {
    let enrolling = try await blocking {
      switch destination {
      case .existing(let store): EnrollingStore(existing: store)
      case .new(let directory, let secret): try EnrollingStore(at: directory, secret: secret)
      }
    }
    let store = enrolling.store
    do {
      let environment = DeviceEnvironment(through: client, proxy: proxy, store: store, appVersion: appVersion)
      let user = try await login.redeem(
        code: code, verifier: secrets.verifier, key: secrets.key, csr: secrets.csr, in: environment)
      return (store, user)
    } catch {
      await enrolling.removeIfNew()
      throw error
    }
  }
}
