package import SallyportWire

/// Says which of a server's addresses may be dialled.
package final class AddressGuard: Sendable {
  private let accessList: AccessList
  private let listeners: [SocketAddress]
  private let interfaceAddresses: Set<IPAddress>

  /// - Parameters:
  ///   - accessList: Its `deny` entries hold for resolved addresses too.
  ///   - listeners: The gateway's own, which are never a target.
  ///   - interfaceAddresses: This machine's, at which a listener on the unspecified address answers.
  package init(accessList: AccessList, listeners: [SocketAddress], interfaceAddresses: Set<IPAddress>) {
    self.accessList = accessList
    self.listeners = listeners
    self.interfaceAddresses = interfaceAddresses
  }

  /// - Parameters:
  ///   - candidate: What would be dialled.
  ///   - rule: The rule that allowed the target.
  ///   - isNamed: Whether the operator wrote this address for the server: in `cluster`, `dns.hosts` or the hosts file.
  package func permits(_ candidate: SocketAddress, under rule: Rule, isNamed: Bool) -> Bool {
    let address = candidate.address
    guard !accessList.denies(.address(address)), !isOwnListener(candidate) else { return false }
    guard rule.networks.isEmpty || rule.networks.contains(where: { $0.contains(address) }) else { return false }

    let scope = address.scope
    if rule.host == .any, rule.networks.isEmpty, rule.cluster == nil { return scope == .public }
    if scope == .public || scope == .private { return true }
    // A range as wide as 0.0.0.0/0 covers loopback and link-local addresses without meaning them.
    return isNamed || rule.host == .exact(.address(address))
      || rule.networks.contains { $0.contains(address) && $0.first.scope == scope && $0.last.scope == scope }
  }

  package func isOwnListener(_ candidate: SocketAddress) -> Bool {
    listeners.contains { listener in
      guard listener.port == candidate.port else { return false }
      // The kernel takes the unspecified address to mean this machine.
      if listener.address == candidate.address || candidate.address.scope == .unspecified { return true }
      return listener.address.scope == .unspecified
        && (candidate.address.scope == .loopback || interfaceAddresses.contains(candidate.address))
    }
  }
}
