import Glibc
import SallyportConfiguration
import SallyportProxy
package import SallyportRegistry
import SallyportTransport
import SallyportWire

/// Keeps this node's row in a shared registry up to date. It is used on the main loop.
final class Heartbeat {
  static let intervalInSeconds = 3

  private let registryWriter: RegistryWriter
  private let loop: EventLoop
  private var last: (node: GatewayNode, at: Instant)?
  private var isUnderWay = false

  init(registryWriter: RegistryWriter, on loop: EventLoop) {
    self.registryWriter = registryWriter
    self.loop = loop
  }

  /// Writes the row if it has changed, if the interval has passed, or if the registry is failing.
  func sendIfDue(_ node: GatewayNode) {
    guard !isUnderWay else { return }
    // After a failed write, only one that succeeds shows that the registry works.
    if let last, last.node == node, .now < last.at + .seconds(Self.intervalInSeconds), registryWriter.health.isHealthy {
      return
    }
    last = (node, .now)
    isUnderWay = true
    registryWriter.read(for: loop, from: .gateway("heartbeat")) { [registryWriter] registry in
      try registryWriter.health.monitorWrite { try registry.recordHeartbeat(node) }
    } completion: { _ in
      self.isUnderWay = false
    }
  }
}

extension GatewayNode {
  /// The name of this machine.
  package static var hostName: String {
    var machine = [CChar](repeating: 0, count: 256)
    gethostname(&machine, machine.count - 1)
    return String(decoding: machine.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self)
  }

  /// Describes this process, which is named by its host name and listening address.
  init(_ gateway: any RunningGateway) {
    self.init(
      name: "\(Self.hostName) \(gateway.address)", version: gateway.version,
      configuration: gateway.snapshot.configuration.digest.hex, started: gateway.startedAtUnixTime)
  }
}
