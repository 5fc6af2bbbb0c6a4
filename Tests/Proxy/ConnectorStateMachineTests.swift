import SallyportMetrics
import SallyportPolicy
import SallyportWire
import Testing

@testable import SallyportProxy
@testable import SallyportTransport

@Suite struct ConnectorStateMachineTests {
  private static let host = Host.name("app.test")
  private static let server = Endpoint(host, port: 80)
  private static let intranet = IPAddress(v4: 0x0A01_0001)
  private static let loopback = IPAddress(v4: 0x7F00_0001)
  private let refused = Termination(.connectionRefused)

  private func permit(cluster: Cluster? = nil) throws -> Permit {
    let rule = Rule(host: .exact(Self.host), audience: Audience(isEveryone: true), cluster: cluster)
    let policy = AccessPolicy(accessList: AccessList(rules: [rule]))
    let target = policy.accessList.match(RequestTarget(Self.server))
    let destination = Destination(target, writtenAs: [], policy: policy, counter: RuleCounter.init)
    let alice = Identity(user: "alice")
    return try Permit(destination.decideSealedTunnel(for: alice), for: alice, to: destination)
  }

  private func machine(for permit: borrowing Permit) -> ConnectorStateMachine {
    let health = MemberHealth(setAsideFor: .seconds(10), seed: 0)
    return ConnectorStateMachine(
      following: FailoverPlan(Route(to: Self.server), cluster: permit.rule.cluster, health: health))
  }

  private func answer(_ addresses: IPAddress...) -> Result<Resolution, ResolutionFailure> {
    .success(Resolution(addresses: addresses, source: .udp))
  }

  @Test func itResolvesChecksAndConnects() throws {
    let permit = try permit()
    var machine = machine(for: permit)

    let actions = [
      machine.start(with: permit), machine.resolved(answer(Self.loopback, Self.intranet), attempt: 1, with: permit),
    ]
    machine.connected()
    #expect(actions == [.resolve(Self.host, attempt: 1), .connect([SocketAddress(Self.intranet, port: 80)])])
    #expect(machine.state == .connected)
  }

  @Test func theAnswerToACancelledLookupDoesNothingEvenDuringTheNext() throws {
    let permit = try permit()
    var machine = machine(for: permit)
    _ = machine.start(with: permit)
    machine.cancel()
    _ = machine.start(with: permit)

    let action = machine.resolved(answer(Self.intranet), attempt: 1, with: permit)
    #expect(action == .none)
    #expect(machine.state == .resolving(attempt: 2))
  }

  @Test func aDialsResultCountsOnlyWhileConnecting() throws {
    let permit = try permit()
    var machine = machine(for: permit)
    _ = machine.start(with: permit)

    let action = machine.connectFailed(refused)
    machine.connected()
    #expect(action == .none)
    #expect(machine.state == .resolving(attempt: 1))
  }

  @Test func onceEverythingHasFailedNothingStartsAgain() throws {
    let permit = try permit()
    var machine = machine(for: permit)
    _ = machine.start(with: permit)

    let failure = machine.resolved(.failure(.timedOut), attempt: 1, with: permit)
    machine.cancel()
    let restart = machine.start(with: permit)
    #expect(failure == .fail(Termination(ResolutionFailure.timedOut)))
    #expect(restart == .none)
  }

  @Test func eachMemberGetsOneAttemptAndTheLastFailureIsReported() throws {
    let members = [Cluster.Member(host: .name("a.test")), Cluster.Member(host: .name("b.test"), priority: 2)]
    let permit = try permit(cluster: Cluster(members))
    var machine = machine(for: permit)

    let actions = [
      machine.start(with: permit), machine.resolved(.failure(.notFound), attempt: 1, with: permit),
      machine.start(with: permit), machine.resolved(answer(Self.intranet), attempt: 2, with: permit),
      machine.connectFailed(refused),
    ]
    #expect(
      actions == [
        .resolve(.name("a.test"), attempt: 1), .tryAgain, .resolve(.name("b.test"), attempt: 2),
        .connect([SocketAddress(Self.intranet, port: 80)]), .fail(refused),
      ])
  }
}
