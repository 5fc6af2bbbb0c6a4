import SallyportPolicy
import SallyportWire
import Testing

let alice = Identity(user: "alice", groups: ["staff"])
let bob = Identity(user: "bob")

func rule(
  _ host: String, ports: [ClosedRange<UInt16>] = Rule.defaultPorts, allow: Audience = Audience(groups: ["staff"]),
  enforce: Bool = true, networks: [String] = [], tls: Rule.TLSMode = .optional, cluster: [String] = [],
  hasParent: Bool = false
) throws -> Rule {
  let members = try cluster.map { Cluster.Member(host: try #require(Host($0))) }
  let parent = ParentProxySetting(endpoint: Endpoint(.name("parent.test"), port: 3128), usesTLS: false)
  return try Rule(
    host: #require(HostPattern(host)), ports: ports, audience: allow, isEnforced: enforce,
    networks: networks.map { try #require(IPRange($0)) }, tlsMode: tls,
    cluster: members.isEmpty ? nil : Cluster(members), parent: hasParent ? parent : nil)
}

func accessList(_ rules: Rule..., deny: [String] = []) throws -> AccessList {
  try AccessList(rules: rules, deny: deny.map { try #require(HostPattern($0)) })
}

/// Makes the policy of a gateway that listens on 10.0.0.250:8443.
func policy(_ rules: Rule..., deny: [String] = [], hosts: [String: [String]] = [:]) throws -> AccessPolicy {
  try AccessPolicy(
    accessList: AccessList(rules: rules, deny: deny.map { try #require(HostPattern($0)) }),
    hosts: hosts.mapValues { try $0.map { try #require(IPAddress($0)) } },
    listeners: [address("10.0.0.250", port: 8443)])
}

func address(_ text: String, port: UInt16 = 443) throws -> SocketAddress {
  SocketAddress(try #require(IPAddress(text)), port: port)
}
