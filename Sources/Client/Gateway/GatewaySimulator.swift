package import FoundationEssentials
package import SallyportDeviceCore
package import SallyportSecureStore
package import SallyportTransport
package import SallyportWire

/// A gateway in memory, which `SallyportTesting` provides. A `GatewayClient` that has one never opens a connection.
@NetworkActor package protocol GatewaySimulator: StoreSimulation {
  /// The address in the gateway's URL. Its name is under `.invalid`, so no real gateway has it.
  nonisolated var endpoint: Endpoint { get }
  nonisolated var clock: any ClientClock { get }
  nonisolated var keyring: SimulatedKeyring { get }
  var inspector: any MachineInspector { get }

  /// Opens a stream for one request, as a connection would. It throws while the gateway can't be reached.
  func openStream(as credential: GatewayCredential?) throws(ClientError) -> any OutgoingStream
  /// Tells the simulation of a running device, so that it can wait for that to follow each change.
  func attach(_ runtime: DeviceRuntime)
  /// Tells the simulation of work between two apps, so that it can wait for that too.
  func track(_ work: Task<Void, Never>)
  /// Takes the place of the browser's redirect: returns the code once the test has signed in at `address`.
  func signInCode(for address: URL) -> Promise<String>
}

extension Gateway {
  /// The running simulation whose URL this has, if any.
  var simulator: (any GatewaySimulator)? {
    let simulators = RunningSimulations.shared.all.compactMap { $0 as? any GatewaySimulator }
    return simulators.first { (try? servers())?.contains($0.endpoint) == true }
  }

  /// Throws if one of the gateway and the store's folder is a simulation's, and the other is not of the same.
  func checkPairing(withStoreAt directory: String) throws(ClientError) {
    guard simulator === RunningSimulations.shared.owner(of: directory) else {
      throw ClientError(.badRequest, "a simulation's gateway and its store folders work only with each other")
    }
  }
}

extension SecureStore {
  var simulator: (any GatewaySimulator)? { simulation as? any GatewaySimulator }
}
