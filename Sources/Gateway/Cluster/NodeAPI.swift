import SallyportRegistry
import SallyportWire

/// `GET /api/v1/nodes`: the gateways that share the registry, or this one alone.
enum NodeAPI {
  private struct Entry: Encodable, Sendable {
    let name: String
    let version: String
    let configurationDigest: String
    let startedAt: Timestamp
    let seenAt: Timestamp
    let isSilent: Bool
    let isAnswering: Bool

    init(_ node: Node, silence: Int, beside own: Node) {
      (name, version, configurationDigest) = (node.name, node.version, node.configuration)
      (startedAt, seenAt) = (Timestamp(unixTime: node.started), Timestamp(unixTime: Instant.unixTime - silence))
      (isSilent, isAnswering) = (silence > 3 * Heartbeat.intervalInSeconds, node.name == own.name)
    }
  }

  static func list(_ call: Call, from gateway: Gateway) {
    let own = Node(gateway)
    guard let registrar = gateway.shared.registrar, registrar.isShared else {
      return call.answer(json: ["nodes": [Entry(own, silence: 0, beside: own)]])
    }
    registrar.read(answering: call) {
      ["nodes": try $0.nodes().map { Entry($0.node, silence: $0.silence, beside: own) }]
    }
  }
}
