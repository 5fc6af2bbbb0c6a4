package import SallyportMetrics

/// What a gateway with a registry checks about one user before it looks at any rule.
package struct RegistryFacts: Sendable {
  private let entitlements: Entitlements
  /// The user's devices, or nil where only the configuration is known, and not the registry.
  private let devices: [RegisteredDevice]?
  private let isUserDisabled: Bool
  /// For each device that is refused because of a voucher, by its id, the `voucherCause`.
  private let voucherCauses: [String: String]
  /// The registry's user of that name, if there is one.
  let user: RegisteredUser?

  package init(
    entitlements: Entitlements, user: RegisteredUser? = nil, devices: [RegisteredDevice]? = nil,
    isUserDisabled: Bool = false, voucherCauses: [String: String] = [:]
  ) {
    self.voucherCauses = voucherCauses
    self.user = user
    self.entitlements = entitlements
    self.devices = devices
    self.isUserDisabled = isUserDisabled
  }

  /// Returns why the user would be refused, with the task record's outcome, or nil if the rules decide.
  package func refusal(of identity: Identity) -> (outcome: Outcome, reason: String)? {
    if isUserDisabled { return (.userDisabled, "The user is disabled, so every credential of theirs is refused.") }
    guard let id = identity.app, entitlements.appCount != nil else { return nil }
    guard let audience = entitlements[id]?.audience else { return (.notEntitled, "`apps` does not list \(id).") }
    guard !audience.includes(identity) else { return nil }
    let entitled = audience.entries.isEmpty ? "nobody" : audience.entries.listed
    return (.notEntitled, "`apps` gives \(id) to \(entitled), which does not include this identity.")
  }

  /// Returns the devices that could make the identity's requests. A wiped device never comes back, so it is left out.
  func devices(of identity: Identity) -> [RegisteredDevice] {
    (devices ?? []).filter { $0.wipe == .none && (identity.app == nil || $0.app == identity.app) }
  }

  /// Whether the identity could be a device's, now or once its user has one.
  func knows(_ identity: Identity) -> Bool {
    user != nil || !devices(of: identity).isEmpty
  }

  /// Returns the groups that the user's devices have of their own.
  func groups(of identity: Identity) -> (groups: Set<String>, note: String?) {
    guard devices != nil else {
      return ([], "A device's groups are in the registry. Name them with --group, or use --live.")
    }
    let sets = Set(devices(of: identity).map { Set($0.ownGroups) })
    guard let groups = sets.first else { return ([], "The user has no such device. Name its groups with --group.") }
    guard sets.count == 1 else {
      return ([], "The user's devices differ in their groups, so none of those count here; name them with --group.")
    }
    if groups.isEmpty, user?.groups.isEmpty == false { return ([], nil) }
    return (groups, "The user's devices add \(groups.isEmpty ? "no group" : groups.sorted().listed).")
  }

  func notes(on identity: Identity) -> [String] {
    guard devices != nil else { return ["Only --live knows whether the user is disabled, or a device is shut out."] }
    let refused = devices(of: identity).filter {
      let owner = Identity(
        user: identity.user, groups: identity.groups, app: $0.app, caselessNames: identity.caselessNames)
      return entitlements.status(of: $0, as: owner, isUserDisabled: false) != .active
    }
    let byVouchers = devices(of: identity).map(\.id).sorted().compactMap { id in
      voucherCauses[id].map { "The device \(id) is refused: \($0)." }
    }
    guard !refused.isEmpty else { return byVouchers }
    let ids = refused.map(\.id).sorted().listed
    return ["These devices are blocked, locked or not entitled, and so refused: \(ids)."] + byVouchers
  }
}
