import FoundationEssentials
import SallyportClient
import SallyportSecureStore
import SallyportTesting

let page = "https://wiki.test/page"

func url(_ text: String) -> URL { URL(string: text)! }

/// The code of the `ClientError` that a call throws, or nil if it succeeds.
func failure<Value>(of call: () async throws -> Value) async -> ClientError.Code? {
  do {
    _ = try await call()
    return nil
  } catch {
    return (error as? ClientError)?.code ?? ClientError.Code(rawValue: "\(error)")
  }
}

/// The kind of the `SecureStoreError` that a call throws, or nil if it throws none.
func storeFailure<Value>(of call: () async throws -> Value) async -> SecureStoreError.Kind? {
  do {
    _ = try await call()
    return nil
  } catch {
    return (error as? SecureStoreError)?.kind
  }
}

extension Session {
  func text(_ address: String = page) async throws -> String {
    String(decoding: try await data(from: url(address)).0, as: UTF8.self)
  }
}

extension Simulation {
  /// A simulation that answers `page` with "hello", a device of it, and a session of that.
  static func started(_ configuration: SessionConfiguration = SessionConfiguration()) async throws -> (
    Simulation, Device, Session
  ) {
    let simulation = try Simulation()
    simulation.respond(to: page, with: .text("hello"))
    let device = try await simulation.makeDevice()
    return (simulation, device, Session(device: device, configuration: configuration))
  }

  func activate(at directory: String, password: String = "first", key: String = Simulation.accessKey) async throws
    -> Device
  {
    try await Device.activate(
      store: directory, password: password, gateway: gateway, user: "erin", accessKey: key, app: "mail")
  }
}

extension Device {
  /// The same store, as another process would open it: locked.
  func reopened() throws -> Device { try Device(store: store.directory) }
}

/// A signal from one task to another.
struct Signal {
  private let pipe = AsyncStream<Void>.makeStream()

  func send() { pipe.continuation.finish() }

  /// Returns when the signal is sent, or the task is cancelled.
  func wait() async { for await _ in pipe.stream {} }
}
