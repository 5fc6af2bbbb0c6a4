import FoundationEssentials
import SallyportClient

/// The commands that every test starts from, which make devices and sessions.
let basicCommands: Commands = [
  "cancel": { arguments, driver in
    driver.cancel(call: try arguments.call.integer)
    return .null
  },
  "release": { arguments, driver in
    driver.release(arguments.target)
    return .null
  },
  "reply": { arguments, driver in
    try driver.object(arguments.question, as: AsyncStream<JSON>.Continuation.self).yield(arguments.value)
    return .null
  },
  "activate": { arguments, driver in
    driver.keep(
      try await Device.activate(
        store: arguments.store.text, password: arguments.password.text, gateway: Gateway(arguments.gateway),
        user: arguments.user.text, accessKey: arguments.accessKey.text, app: arguments.app.text,
        name: arguments.name.string,
        appVersion: arguments.appVersion.string, replacing: arguments.replacing.bool ?? false))
  },
  // The address to open is a question, which need not be answered. Any answer but null is thrown as an error.
  "login": { arguments, driver in
    let timeout = arguments.timeout.duration ?? .seconds(600)
    let open: @Sendable (URL) async throws -> Void = {
      guard try await driver.ask("open", $0.json).isNull else { throw NoBrowser() }
    }
    guard arguments.target.isNull else {
      try await driver.object(arguments.target, as: Device.self).login(timeout: timeout, open: open)
      return .null
    }
    return driver.keep(
      try await Device.login(
        store: arguments.store.text, password: arguments.password.text, gateway: Gateway(arguments.gateway),
        app: arguments.app.string, name: arguments.name.string, timeout: timeout, open: open))
  },
  "openDevice": { arguments, driver in
    driver.keep(
      try Device(
        store: arguments.store.text, appVersion: arguments.appVersion.string, proxy: try? arguments.proxy.asURL))
  },
  "unlock": { arguments, driver in
    try await driver.object(arguments.target, as: Device.self)
      .unlock(password: arguments.password.text, unlockKey: arguments.unlockKey.string)
    return .null
  },
  "lock": { arguments, driver in
    try await driver.object(arguments.target, as: Device.self).lock()
    return .null
  },
  "session": { arguments, driver in
    let configuration = try SessionConfiguration(arguments.configuration, driver: driver)
    if !arguments.device.isNull {
      return driver.keep(try Session(device: driver.object(arguments.device), configuration: configuration))
    }
    let credential: GatewayCredential =
      try arguments.token.string.map { .token($0) } ?? .certificate(arguments.certificate.text, key: arguments.key.text)
    return driver.keep(
      try Session(gateway: Gateway(arguments.gateway), credential: credential, configuration: configuration))
  },
]

private struct NoBrowser: Error {}

extension Gateway {
  init(_ json: JSON) throws {
    try self.init(
      urls: json.urls.elements.map { try $0.asURL }, trust: json.trust.string.map { Trust(pem: $0) } ?? .system,
      proxy: try? json.proxy.asURL)
  }
}

extension SessionConfiguration {
  /// Reads a configuration whose keys are the names of the properties. A handler that is switched on becomes an event
  /// or a question.
  init(_ json: JSON, driver: Driver) throws {
    self.init()
    let versions: [String: TLSProtocolVersion] = ["1.0": .tls10, "1.1": .tls11, "1.2": .tls12, "1.3": .tls13]
    additionalHeaders = try HeaderFields(json.additionalHeaders)
    for (url, headers) in json.headersByOrigin.members {
      try setAdditionalHeaders(HeaderFields(headers), forOriginOf: url.json.asURL)
    }
    requestTimeout = json.requestTimeout.duration ?? requestTimeout
    resourceTimeout = json.resourceTimeout.duration ?? resourceTimeout
    waitsForConnectivity = json.waitsForConnectivity.bool ?? waitsForConnectivity
    maximumConnectionsPerHost = json.maximumConnectionsPerHost.int ?? maximumConnectionsPerHost
    maximumDataSize = json.maximumDataSize.int ?? maximumDataSize
    trust = json.trust.string.map { Trust(pem: $0) } ?? trust
    minimumTLSVersion = try json.minimumTLSVersion.choice(among: versions) ?? minimumTLSVersion
    maximumTLSVersion = try json.maximumTLSVersion.choice(among: versions) ?? maximumTLSVersion
    plainHTTPHosts = json.plainHTTPHosts.elements.compactMap(\.string)
    cookies = try json.cookies.choice(among: ["off": .off, "own": .storage(CookieStorage())]) ?? cookies
    cachePolicy = try Request.CachePolicy(json.cachePolicy) ?? cachePolicy
    cacheCapacity = json.cacheCapacity.int ?? cacheCapacity
    responders = json.responders.elements.map {
      Responder(scheme: $0.scheme.string, host: $0.host.string) { request in
        let reply = try await driver.ask("respond", request.json)
        return try (
          reply.body.bytes,
          Response(url: request.url, status: reply.status.int ?? 200, headers: HeaderFields(reply.headers))
        )
      }
    }
    if json.redirectHandler.bool == true {
      redirectHandler = { response, request in
        let reply = try await driver.ask("redirect", ["response": response, "request": request])
        return reply.isNull ? nil : try Request(reply, driver: driver)
      }
    }
    if json.metricsHandler.bool == true { metricsHandler = { driver.emit("metrics", $0.asJSON) } }
    if json.logHandler.bool == true {
      logHandler = { driver.emit("log", ["kind": "\($0.kind)", "level": "\($0.level)", "message": $0.message]) }
    }
    try configureChallenges(json, driver: driver)
  }
}
