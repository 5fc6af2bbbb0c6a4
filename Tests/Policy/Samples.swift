import SallyportPolicy
import SallyportWire
import Testing

let alice = Identity(user: "alice", groups: ["staff"])
let bob = Identity(user: "bob")

func rule(
  _ host: String, ports: [ClosedRange<UInt16>] = Rule.defaultPorts, allow: Audience = Audience(groups: ["staff"]),
  enforce: Bool = true, networks: [String] = []
) throws -> Rule {
  try Rule(
    host: #require(HostPattern(host)), ports: ports, audience: allow, isEnforced: enforce,
    networks: networks.map { try #require(IPRange($0)) })
}

func accessList(_ rules: Rule..., deny: [String] = []) throws -> AccessList {
  try AccessList(rules: rules, deny: deny.map { try #require(HostPattern($0)) })
}
