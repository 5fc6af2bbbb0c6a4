package import FoundationEssentials

/// A simulation of `SallyportTesting`, as the owner of a folder.
///
/// The stores in that folder are simulated: their key file begins with other bytes, and a password costs next to nothing
/// to try. A simulated store opens only in such a folder, and a real one only elsewhere.
package protocol StoreSimulation: AnyObject, Sendable {
  /// The absolute path of the folder.
  nonisolated var folder: String { get }
  /// The simulation's time, by which passwords age.
  nonisolated var date: Date { get }
}

/// The simulations that are running in this process. Only `SallyportTesting` adds any.
package final class RunningSimulations: @unchecked Sendable {
  package static let shared = RunningSimulations()

  private let mutex = RecursiveMutex()
  private var table = WeakTable<ObjectIdentifier, AnyObject>()

  package var all: [any StoreSimulation] { mutex.withLock { table.values }.compactMap { $0 as? any StoreSimulation } }

  /// Lists a simulation for as long as something else keeps it.
  package func add(_ simulation: any StoreSimulation) {
    mutex.withLock { table.insert(simulation, for: ObjectIdentifier(simulation)) }
  }

  /// Returns the simulation whose folder holds `directory`.
  package func owner(of directory: String) -> (any StoreSimulation)? {
    all.first { (try? StoreFolder(directory))?.path.hasPrefix($0.folder + "/") == true }
  }
}
