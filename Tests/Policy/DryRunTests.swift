import SallyportWire
import Testing

@testable import SallyportPolicy

struct DryRunTests {
  private func run(_ policy: AccessPolicy, for identity: Identity = alice, resolved: String? = nil) throws -> DryRun {
    try DryRun(
      of: #require(RequestTarget("wiki.test")), for: identity, under: policy,
      resolved: resolved.map { try address($0).address })
  }

  @Test func aDeniedRequestHasNoAddressChecked() throws {
    let run = try run(policy(rule("wiki.test"), hosts: ["wiki.test": ["10.1.0.1"]]), for: bob)
    #expect(run.decision.denial == .notInAudience)
    #expect(run.addresses.permitted.isEmpty)
  }

  @Test func onePermittedAddressIsEnough() throws {
    let run = try run(
      policy(rule("wiki.test", networks: ["10.1.0.0/16"]), hosts: ["wiki.test": ["10.2.0.1", "10.1.0.1"]]))
    #expect(run.decision.denial == nil)
    #expect(run.addresses.permitted.map(\.description) == ["10.1.0.1:443"])
    #expect(run.addresses.prohibited.map(\.endpoint.description) == ["10.2.0.1:443"])
  }

  @Test func aNameIsRefusedOnlyOnceItsAddressIsKnown() throws {
    let policy = try policy(rule("*", enforce: false))
    #expect(try run(policy).decision.denial == nil)
    #expect(try run(policy).addresses.unresolved == [.name("wiki.test")])

    let decision = try run(policy, for: bob, resolved: "10.0.0.1").decision
    #expect(decision.denial == .address(.notPublic))
    #expect(decision.wouldDeny)
  }

  @Test func theTargetsAddressSaysNothingAboutAClustersMembers() throws {
    let policy = try policy(rule("wiki.test", cluster: ["a.test", "b.test"]), deny: ["b.test"])
    let run = try run(policy, resolved: "127.0.0.1")
    #expect(run.decision.denial == nil)
    #expect(run.addresses.unresolved == [.name("a.test")])
    #expect(run.addresses.prohibited.map(\.endpoint.description) == ["b.test:443"])
  }

  @Test func aNameBehindAParentIsLeftForTheParentToResolve() throws {
    let run = try run(policy(rule("wiki.test", hasParent: true)), resolved: "127.0.0.1")
    #expect(run.decision.denial == nil)
    #expect(run.addresses.unresolved.isEmpty)
  }
}
