/// The protocol by which a server's port is reached. A rule opens the ports of each apart.
package enum TransportProtocol: CaseIterable, Sendable {
  case tcp, udp

  /// What messages call one of its ports. TCP goes without saying.
  package var portNoun: String { self == .tcp ? "port" : "UDP port" }
}
