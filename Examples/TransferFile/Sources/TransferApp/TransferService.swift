import SallyportClient
import SallyportSecureStore

/// Both sides of the Transfer File service, by which one app hands a file to another.
struct TransferService: Sendable {
  static let id = "com.example.transfer-file"
  static let version = "1.0"
  static let method = "transferFile"

  let device: Device

  // MARK: The consumer

  /// The other apps that the administrator lets provide the service to this user.
  var providers: [LocalService] { device.localServices.providers(of: Self.id, version: Self.version) }

  /// Returns once the other app has the file in its store.
  func send(_ path: String, to app: String) async throws {
    let provider = LocalService(id: Self.id, version: Self.version, app: app)
    try await device.localServices.call(provider, method: Self.method, files: [path])
  }

  // MARK: The provider

  /// Keeps each file that arrives, and then calls `received` with its name and the id of the app that sent it.
  func provide(received: @escaping @Sendable (_ name: String, _ sender: String) -> Void) async throws {
    try await device.localServices.provide(Self.id, version: Self.version) { [store = device.store] request in
      received(try Self.keepFile(of: request, in: store), request.app)
      return ServiceResponse()
    }
  }

  /// Moves the request's file to the top of the store, since the library removes it after the answer. Returns its name.
  private static func keepFile(of request: ServiceRequest, in store: SecureStore) throws -> String {
    guard request.method == method, request.files.count == 1, let path = request.files.first,
      let name = request.fileNames.first
    else { throw ServiceError(code: "bad_request", message: "The service takes one file, with the method \(method).") }
    do {
      try store.moveItem(at: path, to: name)
    } catch {
      guard error.kind == .alreadyExists else { throw error }
      throw ServiceError(code: "exists", message: "A file of that name is there already.")
    }
    return name
  }
}
