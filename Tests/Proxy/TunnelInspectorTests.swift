import SallyportMetrics
import SallyportPolicy
import SallyportWire
import TestSupport
import Testing

@testable import SallyportProxy

@Suite struct TunnelInspectorTests {
  let inspector: TunnelInspector

  init() throws {
    let accessList = AccessList(rules: [Rule(host: .exact(.name("open.test")), audience: Audience(isEveryone: true))])
    let target = accessList.match(RequestTarget(Endpoint(.name("open.test"), port: 443)))
    let destination = Destination(
      target, writtenAs: [], policy: AccessPolicy(accessList: accessList), counter: RuleCounter.init)
    let alice = Identity(user: "alice")
    let permit = try Permit(destination.decideSealedTunnel(for: alice), for: alice, to: destination)
    inspector = TunnelInspector(for: permit, blocked: BlockedProtocols())
  }

  func send(_ bytes: [UInt8], from sender: HelloReader.Sender) -> Result<[UInt8], Outcome> {
    do { return .success(try inspector.inspect(bytes.span, from: sender)) } catch {
      return .failure(error.termination.outcome)
    }
  }

  func hello(for name: String) -> [UInt8] {
    TLSHelloBuilder.records(TLSHelloBuilder.client(extensions: TLSHelloBuilder.serverNames(name)))
  }

  let retry = TLSHelloBuilder.records(
    TLSHelloBuilder.server(
      version: 0x0303, random: TLSHelloBuilder.retryRandom, extensions: TLSHelloBuilder.selectingTLS13))

  @Test func holdsAHelloUntilItIsWholeAndThenPassesItUnchanged() {
    let hello = hello(for: "OPEN.test.")
    #expect(send(hello.dropLast(), from: .client) == .success([]))
    #expect(send(hello.suffix(1), from: .client) == .success(hello))
  }

  @Test func passesNothingOfAServerThatWarnsAndThenChoosesABlockedVersion() {
    #expect(send(Array("not a hello".utf8), from: .client) == .success(Array("not a hello".utf8)))
    #expect(send(TLSHelloBuilder.warning, from: .server) == .success([]))
    #expect(
      send(TLSHelloBuilder.records(TLSHelloBuilder.server(version: 0x0302)), from: .server)
        == .failure(.tlsProtocolBlocked))
  }

  @Test func refusesRC4AtAnOpenVersion() {
    #expect(
      send(TLSHelloBuilder.records(TLSHelloBuilder.server(version: 0x0303, cipher: 0xC011)), from: .server)
        == .failure(.tlsCipherBlocked)
    )
  }

  @Test func checksTheClientHelloThatFollowsARetry() {
    let earlyData: [UInt8] = [23, 3, 3, 0, 2, 22, 3]
    #expect(send(hello(for: "open.test") + earlyData, from: .client) == .success(hello(for: "open.test") + earlyData))
    #expect(send(retry, from: .server) == .success(retry))
    #expect(send(TLSHelloBuilder.changeCipherSpec + hello(for: "closed.test"), from: .client) == .failure(.sniMismatch))
  }

  @Test func checksTheServerHelloThatFollowsARetry() {
    #expect(
      send(retry + TLSHelloBuilder.changeCipherSpec, from: .server)
        == .success(retry + TLSHelloBuilder.changeCipherSpec))
    #expect(
      send(TLSHelloBuilder.records(TLSHelloBuilder.server(version: 0x0301)), from: .server)
        == .failure(.tlsProtocolBlocked))
  }

  @Test func checksAClientHelloThatFollowsABanner() {
    #expect(send(Array("220 ready".utf8), from: .server) == .success(Array("220 ready".utf8)))
    #expect(send(hello(for: "closed.test"), from: .client) == .failure(.sniMismatch))
  }

  @Test func stopsHoldingEndlessWarnings() {
    let warnings = Array(Array(repeating: TLSHelloBuilder.warning, count: 80000).joined())
    #expect(send(warnings, from: .server) == .failure(.tlsProtocolError))
  }
}
