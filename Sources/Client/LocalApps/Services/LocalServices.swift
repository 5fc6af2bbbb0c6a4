public import FoundationEssentials
import SallyportBroker
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportSecureStore

extension Device {
  /// The services that this app provides to the other apps on its machine, and those that it can call.
  public var localServices: LocalServices { LocalServices(device: self) }
}

/// Requests between the apps of one user on one machine. They need no network. See docs/local-apps.md.
public struct LocalServices: Sendable {
  /// The most bytes of files that one request or answer may bring, unless the app that receives them says otherwise: 16 GiB.
  public static let defaultMaximumSize = 16 << 30

  let device: Device

  // MARK: Calling

  /// Returns the other apps that the user may use and the administrator lets provide a service, with those that are running first.
  /// Without a version, it returns those of every version. It is empty until the device has been unlocked.
  public func providers(of id: String, version: String? = nil) -> [LocalService] {
    let listed = device.configuration?.localServices ?? []
    let matching = listed.filter { $0.app != device.app && $0.id == id && (version == nil || $0.version == version) }
    let running = matching.filter(isRunning)
    return running + matching.filter { !running.contains($0) }
  }

  /// Whether a process offers the service now. It may have been locked since it began to.
  public func isRunning(_ service: LocalService) -> Bool {
    Broker(forStoreAt: device.store.directory).hasInstance(of: service.role)
  }

  /// Sends a request to another app, and returns its answer. Files go from store to store, and are never in the clear on disk.
  /// - Parameters:
  ///   - service: One of `providers(of:version:)`.
  ///   - method: What the service is to do.
  ///   - parameters: The request's data, of up to 1 MiB.
  ///   - files: The paths in this app's store of up to 256 files, with different names.
  ///   - folder: The folder of this app's store in which a new folder is made for the answer's files, if it has any.
  ///   - maximumSize: The most bytes of files that the answer may have.
  ///   - timeout: How long the provider may be silent, as while it works on the request.
  /// - Returns: The answer, whose files are now the app's own.
  /// - Throws: `ClientError`: `providerMissing`, `providerLocked`, `providerDied`, `providerBusy`, `serviceFailed`,
  ///   `notEntitled`, `tooLarge`, `badRequest`, `timedOut`, `cancelled`, `brokerUnavailable`, `localError` for a failure of
  ///   this app's store, or the code of a state other than `authorized`.
  @discardableResult public func call(
    _ service: LocalService, method: String, parameters: Data = Data(), files: [String] = [],
    savingFilesIn folder: String = "Inbox", maximumSize: Int = defaultMaximumSize, timeout: Duration = .seconds(60)
  ) async throws -> ServiceResponse {
    try await mapDeviceError { [access = device.access] in
      let runtime = access.runtime
      try await runtime.authorize()
      let call = ServiceCall(
        apps: access.localApps, service: service, method: method, folder: folder, maximumSize: maximumSize,
        timeout: timeout)
      do {
        let response = try await call.run(parameters: parameters, files: files)
        runtime.note("service.call", ["service": .word(service.id), "app": .word(service.app), "code": "ok"])
        return response
      } catch {
        let failure = ClientError(asking: "the app \(service.app)", error)
        runtime.note(
          "service.call", ["service": .word(service.id), "app": .word(service.app), "code": .code(of: failure)])
        try runtime.requireAuthorized()
        throw failure
      }
    }
  }

  // MARK: Providing

  /// Offers a service to the other apps, in place of an earlier handler of the same id and version.
  ///
  /// Call it when the app starts, even before `unlock`, so that callers learn that the app is locked and not missing. It is
  /// served only while the device is authorised and the administrator lists it in the app's `local_services`.
  /// - Parameters:
  ///   - id: The service's id.
  ///   - version: Its version, if it has versions.
  ///   - maximumSize: The most bytes of files that a request may have.
  ///   - handler: Answers one request, once all of its files are in the store. Several may run at once, and one is cancelled
  ///     when its caller goes away. It throws a `ServiceError` to tell the caller why it has failed.
  /// - Throws: `ClientError` with the code `brokerUnavailable`.
  public func provide(
    _ id: String, version: String? = nil, maximumSize: Int = defaultMaximumSize,
    handler: @escaping @Sendable (ServiceRequest) async throws -> ServiceResponse
  ) async throws(ClientError) {
    try await setOffer(ProviderRole.Offer(maximumSize: maximumSize, handler: handler), id: id, version: version)
  }

  /// Stops offering a service, and releases its handler. Requests that have begun are answered.
  public func withdraw(_ id: String, version: String? = nil) async {
    try? await setOffer(nil, id: id, version: version)
  }

  @NetworkActor private func setOffer(_ offer: ProviderRole.Offer?, id: String, version: String?) throws(ClientError) {
    let apps = device.access.localApps
    apps.provider.offers[LocalAppsView.Service(id: id, version: version)] = offer
    try apps.publishRoles()
  }
}
