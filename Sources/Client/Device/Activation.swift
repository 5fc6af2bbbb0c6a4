import SallyportSecureStore

/// Trades an access key for an identity in a store.
struct Activation: Sendable {
  let gateway: Gateway
  let user: String
  let accessKey: String
  let app: String
  let appVersion: String?

  /// All that can fail on this side is tried first, since the key works only once.
  @Network func run(in directory: String, password: String, replacing: Bool) async throws -> SecureStore {
    _ = try gateway.servers()
    let (store, request) = try await blocking {
      _ = try gateway.trust.profile()
      let store = try Self.open(directory, password: password)
      guard try replacing || DeviceFiles(in: store).enrolment() == nil else {
        throw ClientError(.alreadyActivated, "the store at \(directory) is activated already")
      }
      return (store, try KeyRequest())
    }

    let uplink = Uplink(to: gateway, as: nil)
    defer { uplink.close() }
    let body = [
      "user": user, "accessKey": accessKey, "app": app, "appVersion": appVersion,
      "libraryVersion": Device.libraryVersion,
      "csr": request.csr,
    ]
    let answer: KeyRequest.Answer = try await uplink.call("POST", "activate", body: body.compactMapValues(\.self))
    let enrolment = Enrolment(
      gateways: gateway.urls, trust: gateway.trust, device: answer.device, user: user, app: app,
      certificate: answer.certificate, key: request.key)
    try await blocking { try DeviceFiles(in: store).replace(with: enrolment) }
    return store
  }

  private static func open(_ directory: String, password: String) throws -> SecureStore {
    guard SecureStore.exists(at: directory) else { return try SecureStore.create(at: directory, password: password) }
    let store = try SecureStore(at: directory)
    try store.unlock(password: password)
    return store
  }
}

extension ClientError.Code {
  public static let alreadyActivated = ClientError.Code(rawValue: "already_activated")
}
