import SallyportWire

/// The sentences about `terminate`, `paths` and `publish`.
extension Explanation {
  /// Says which entry of `paths` keeps the identity out. The sentence has no full stop.
  static func reasonOfPaths(of rule: Rule, in run: DryRun, identity: Identity) -> String {
    let resource = run.resource ?? .unknown
    let entry = run.target.rulesWithPaths.lazy.compactMap { $0.paths?.entry(refusing: identity, resource) }.first
    let allowed = entry?.audience.entries ?? []
    let restriction =
      "The rule for \(rule.label) opens \(entry?.description ?? "the path") "
      + (allowed.isEmpty ? "to nobody" : "only to \(allowed.listed)")
    return resource.isUnknown ? restriction + ", and the paths in a sealed tunnel can't be read" : restriction
  }

  /// Returns notes on how a request that is allowed is read.
  static func notesOnTermination(of run: DryRun, identity: Identity) -> [String] {
    guard case .open(let rule) = run.target.match, rule.isTerminated, run.target.transport == .tcp else { return [] }
    guard run.target.isTerminated else {
      return ["The name is the gateway's or the provider's own, so tunnels to it stay sealed in spite of `terminate`."]
    }
    var notes = ["`terminate`: the gateway reads tunnels to it, and decides each request in them."]
    let closed = (rule.paths?.entries ?? []).filter { !$0.audience.includes(identity) }
    if !closed.isEmpty, rule.isEnforced { notes.append("`paths` keeps this identity from \(closed.listed).") }
    if rule.publication?.port == run.target.server.port {
      notes.append("`publish`: a browser without a proxy reaches it too, after a sign-in.")
    }
    return notes
  }
}
