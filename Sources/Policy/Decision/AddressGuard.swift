import SallyportWire

/// Why an address may not be dialled.
package enum AddressProhibition: Hashable, Sendable {
  /// An entry of `deny` matches it.
  case denied
  /// The gateway itself listens there.
  case ownListener
  /// The rule has `networks`, and none of them holds it.
  case outsideNetworks
  /// The rule is the catch-all `*`, which reaches only public addresses.
  case notPublic
  /// It is a loopback, link-local, multicast or unspecified address that the configuration does not name.
  case special
}

/// Checks one address against `deny`, a rule's `networks` and the gateway's own listeners. This is what keeps a name
/// that somebody else controls from leading to the gateway's own machine.
struct AddressGuard: Sendable {
  let accessList: AccessList
  let listeners: [SocketAddress]
  let interfaceAddresses: Set<IPAddress>

  /// Why `candidate` may not be dialled, or nil if it may.
  ///
  /// - Parameters:
  ///   - candidate: What would be dialled.
  ///   - rule: The rule that allowed the target.
  ///   - isNamed: Whether the operator wrote this address for the server: in `cluster`, `dns.hosts` or the hosts file.
  func prohibition(of candidate: SocketAddress, under rule: Rule, isNamed: Bool) -> AddressProhibition? {
    let address = candidate.address
    if accessList.denies(.address(address)) { return .denied }
    if isOwnListener(candidate) { return .ownListener }
    if !rule.networks.isEmpty, !rule.networks.contains(where: { $0.contains(address) }) { return .outsideNetworks }

    let scope = address.scope
    if rule.reachesOnlyPublicAddresses { return scope == .public ? nil : .notPublic }
    if scope == .public || scope == .private { return nil }

    // A range as wide as 0.0.0.0/0 covers loopback and link-local addresses without meaning them.
    let isInNarrowRange = rule.networks.contains {
      $0.contains(address) && $0.first.scope == scope && $0.last.scope == scope
    }
    return isNamed || isInNarrowRange || rule.host == .exact(.address(address)) ? nil : .special
  }

  func isOwnListener(_ candidate: SocketAddress) -> Bool {
    listeners.contains { listener in
      guard listener.port == candidate.port else { return false }
      // The kernel takes the unspecified address to mean this machine.
      if listener.address == candidate.address || candidate.address.scope == .unspecified { return true }
      return listener.address.scope == .unspecified
        && (candidate.address.scope == .loopback || interfaceAddresses.contains(candidate.address))
    }
  }
}

extension Rule {
  /// Whether this is a catch-all `*` that says nothing about where its servers are.
  var reachesOnlyPublicAddresses: Bool { host == .any && networks.isEmpty && cluster == nil }
}
