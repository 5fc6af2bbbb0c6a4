import Glibc
import SallyportConfiguration
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// Keeps this node's row in a shared registry up to date. It is used on the main loop.
final class Heartbeat {
  static let intervalInSeconds = 3

  private var last: (node: Node, at: Instant)?
  private var isUnderWay = false

  func beat(for gateway: any RunningGateway) {
    guard let registryWriter = gateway.control.registryWriter, registryWriter.isShared, !isUnderWay else { return }
    let node = Node(gateway)
    // After a failed write, only one that succeeds shows that the registry works.
    if let last, last.node == node, .now < last.at + .seconds(Self.intervalInSeconds), registryWriter.health.isGood {
      return
    }
    last = (node, .now)
    isUnderWay = true
    registryWriter.read(for: gateway.loop) { registry in
      try registryWriter.watchingWrite { try registry.reportIn(node) }
    } completion: { _ in
      self.isUnderWay = false
    }
  }
}

extension Node {
  init(_ gateway: any RunningGateway) {
    var machine = [CChar](repeating: 0, count: 256)
    gethostname(&machine, machine.count - 1)
    let host = String(decoding: machine.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self)
    self.init(
      name: "\(host) \(gateway.address)", version: gateway.version,
      configuration: gateway.snapshot.configuration.digest.hex, started: gateway.startedAtUnixTime)
  }
}
