import SallyportCrypto
import SallyportPolicy
import SallyportWire
import TestSupport
import Testing

@testable import SallyportConfiguration

struct LoadingTests {
  let fixture: ConfigurationFixture

  init() throws { fixture = try ConfigurationFixture() }

  @Test func absentKeysHaveTheirDefaults() throws {
    let configuration = try fixture.load("")
    #expect(configuration.listen.description == "127.0.0.1:8443")
    #expect(configuration.workers == nil && configuration.admin == nil)
    #expect(configuration.credential.leaf.commonName == "gateway")
    #expect(configuration.clientAuthorities.map(\.commonName) == ["ca"])
    #expect(configuration.serverTrust.includesSystem && configuration.serverTrust.certificates.isEmpty)
    #expect(configuration.blockedProtocols.versions == [.ssl3, .tls10, .tls11])
    #expect(configuration.dns == .init(servers: [], hosts: [:], stale: .seconds(3600)))
    #expect(configuration.log == .init(transactions: .standardOutput, includesQueries: false))
    #expect(configuration.timeouts == Timeouts() && configuration.limits == Limits())
    #expect(configuration.warnings.isEmpty)
    let rule = configuration.accessList.rules[0]
    #expect(rule.ports == [80...80, 443...443] && rule.isEnforced && rule.httpProtocol == nil && rule.networks.isEmpty)
    #expect(rule.tlsMode == .optional && rule.acceptsPushes && rule.cluster == nil && rule.parent == nil)
    #expect(rule.pins.isEmpty && configuration.serverCredentials.isEmpty)
  }

  @Test func serversAndDeny() throws {
    let list = try fixture.load(
      """
      servers:
        - host: "*.corp.test"
          ports: [443, 8000-8099, 8050]
          allow: [group:staff, "group:R&D, Köln", user:corp:bob, app:com.example.mail]
          enforce: false
          protocol: h2c
          networks: [10.1.0.0/16, "fd00::1"]
          tls: optional
          identity: none
        - {host: "*.corp.test", ports: 8100, allow: [], protocol: auto}
      deny: vault.corp.test
      """
    ).accessList
    let first = list.rules[0]
    let second = list.rules[1]
    #expect(first.host == .below("corp.test") && first.ports == [443...443, 8000...8099, 8050...8050])
    #expect(
      first.audience == Audience(users: ["corp:bob"], groups: ["staff", "R&D, Köln"], apps: ["com.example.mail"]))
    #expect(!first.isEnforced && first.httpProtocol == .h2c)
    #expect(first.networks.map(\.description) == ["10.1.0.0/16", "fd00::1"])
    #expect(second.audience == Audience() && second.httpProtocol == nil)
    let verdict = list.entry(for: Endpoint(.name("vault.corp.test"), port: 443))
    if case .denied = verdict {} else { Issue.record("expected denied, got \(verdict)") }
  }

  @Test func tlsModesAndPush() throws {
    #expect(try fixture.rule(with: "tls: required").tlsMode == .required)
    #expect(try fixture.rule(with: "tls: Upgrade").tlsMode == .upgrade)
    #expect(try !fixture.rule(with: "push: false").acceptsPushes)
  }

  @Test func tokensAndGroups() throws {
    let directory = try fixture.load(
      """
      clients:
        tokens:
          - {user: alice, groups: [staff], sha256: \(digestA)}
          - {user: 007, groups: no, sha256: \(digestB.uppercased())}
      groups: {ops: [alice, bob], unused: }
      """
    ).userDirectory
    let owners = [digestA, digestB].compactMap { Digest(hex: $0).flatMap(directory.identity(forToken:)) }
    #expect(owners.map(\.user) == ["alice", "007"])
    #expect(owners.map(\.groups) == [["ops", "staff"], ["no"]])
    #expect(directory.addingGroups(to: Identity(user: "bob")).groups == ["ops"])
  }

  @Test(arguments: [
    ("2033-05-18", 1_999_987_200), ("2033-05-18T03:33:20Z", 2_000_000_000), ("2033-05-18t03:33:20.999z", 2_000_000_000),
    ("2033-05-18 05:03:20+01:30", 2_000_000_000), ("2033-05-17T22:33:20-05:00", 2_000_000_000),
    ("2024-02-29", 1_709_164_800),
  ])
  func tokenExpiry(written: String, unixTime: Int) throws {
    let directory = try fixture.load("clients: {tokens: {user: a, sha256: \(digestA), expires: \(written)}}")
      .userDirectory
    #expect(try directory.identity(forToken: #require(Digest(hex: digestA)))?.expiry == unixTime)
  }

  @Test func readsUpstream() throws {
    let both = try fixture.load("upstream: {ca: [system, ca.pem, ca.pem], blocked_protocols: []}")
    #expect(both.serverTrust.includesSystem && both.serverTrust.certificates.map(\.commonName) == ["ca"])
    #expect(both.blockedProtocols.versions.isEmpty)
    #expect(try !fixture.load("upstream: {ca: \(fixture.scratch.path("ca.pem"))}").serverTrust.includesSystem)
  }

  @Test func writtenHostsOverlayTheSystems() throws {
    try fixture.scratch.write(
      "hosts",
      "127.0.0.1\tlocalhost Old.test # remark\n::1 localhost\r\n127.0.0.1 localhost\nfe80::1%lo zoned\nnonsense")
    let dns = try fixture.load(
      #"dns: {servers: [10.0.0.2, "::1", "[::1]:54"], hosts: {OLD.test.: 10.0.0.9, b.test: [10.0.0.1, "fd00::1"]}}"#
    ).dns
    #expect(dns.servers.map(\.description) == ["10.0.0.2:53", "[::1]:53", "[::1]:54"])
    #expect(
      dns.hosts.mapValues { $0.map(\.description) } == [
        "localhost": ["127.0.0.1", "::1"], "old.test": ["10.0.0.9"], "b.test": ["10.0.0.1", "fd00::1"],
      ])
  }

  @Test(arguments: ["abc", " abc \n\n", "\u{FEFF}abc\r\n"])
  func theAdminTokenIsTrimmed(content: String) throws {
    try fixture.scratch.write("token", content)
    let admin = try fixture.load("admin: {listen: '[::1]:9090', token_file: token}").admin
    #expect(admin?.listen.description == "[::1]:9090")
    #expect(admin?.administrators.keys.first?.hex == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")
  }

  @Test func readsLog() throws {
    #expect(
      try fixture.load("log: {transactions: none, queries: yes}").log
        == .init(transactions: .discarded, includesQueries: true))
    #expect(
      try fixture.load("log: {transactions: Tasks.log}").log.transactions == .file(fixture.scratch.path("Tasks.log")))
    #expect(try fixture.load("log: {audit: audit.log}").log.audit == .file(fixture.scratch.path("audit.log")))
    #expect(try fixture.load("log: {audit: stdout}").log.audit == .standardOutput)
    #expect(throws: ConfigurationError.self) { try fixture.load("log: {audit: off}") }
  }

  @Test func everyTimeoutAndLimitHasAKey() throws {
    let configuration = try fixture.load(
      """
      workers: 3
      timeouts: {handshake: 250ms, head: 2s, keep_alive: 3m, dns: 4h, connect: 5d, response: 6 s, idle: 7s, pool: 8s,
        push: 9s, set_aside: 11s, drain: 0s, resumption: 12s}
      limits: {head_size: 32KiB, streams: 2, connections: 3, connections_per_address: 4, idle_server_connections: 0,
        log_buffer: 1MiB, recent_transactions: 7, push_store: 0, push_size: 2KiB, tunnels_per_identity: 8,
        failed_activations: 6, request_rate_per_identity: 9, bandwidth_per_identity: 3KiB, unauthenticated: 10,
        unauthenticated_per_address: 11, stalled_per_identity: 12, handshakes_per_address: 13,
        refusals_per_address: 14, memory: 2MiB}
      """)
    func values<Value>(of fields: Any) -> [Value] {
      Mirror(reflecting: fields).children.compactMap { $0.value as? Value }
    }
    #expect(configuration.workers == 3)
    #expect(
      values(of: configuration.timeouts)
        == [250, 12000, 2000, 180_000, 14_400_000, 432_000_000, 6000, 7000, 8000, 9000, 11000, 0].map(
          Interval.milliseconds))
    #expect(
      values(of: configuration.limits) == [
        32768, 2, 3, 4, 10, 11, 13, 14, 2 << 20, 12, 0, 1_048_576, 7, 0, 2048, 8, 6, 9, 3072,
      ])
  }

  @Test(
    arguments: [("50/s", "2MiB/s", 50, 2_097_152), ("1", "1 KiB", 1, 1024), ("off", "Off", nil, nil)]
      as [(String, String, Int?, Int?)])
  func readsRates(requests: String, bandwidth: String, requestRate: Int?, byteRate: Int?) throws {
    let limits = try fixture.load(
      "limits: {request_rate_per_identity: \(requests), bandwidth_per_identity: \(bandwidth)}"
    )
    .limits
    #expect(limits.requestRatePerIdentity == requestRate && limits.bandwidthPerIdentity == byteRate)
  }

  @Test func warnsOfAnOlderVersionLeftOpen() throws {
    let warnings = try fixture.warnings(of: "upstream:\n  blocked_protocols: [SSLv3, TLSv1.2]")
    #expect(warnings.count == 1)
    #expect(
      warnings.first?.wholeMatch(of: /test.yaml:2: upstream.blocked_protocols: .*\(TLSv1.0, TLSv1.1\); .+/) != nil)
  }

  @Test func warnsOfAnEmptyServerList() throws {
    #expect(try fixture.warnings(of: "servers:").first?.contains("every request is refused") == true)
  }

  @Test(arguments: [(-1, "expired at"), (29, "expires at")])
  func warnsOfACertificatesExpiry(days: Int, phrase: String) throws {
    try fixture.issue("gateway", days: days)
    #expect(
      try fixture.warnings(of: "").first?.contains(#"tls.certificate: the certificate "gateway" \#(phrase)"#) == true)
  }

  @Test func warnsOfAStaleRevocationList() throws {
    let text = "clients: {ca: ca.pem, crl: ca.crl}"
    try fixture.scratch.makeRevocationList("ca", nextUpdate: "20990101000000Z")
    #expect(try fixture.load(text).revocations.expiries.count == 1)
    #expect(try fixture.warnings(of: text).isEmpty)
    try fixture.scratch.makeRevocationList("ca", nextUpdate: "20010101000000Z")
    #expect(try fixture.warnings(of: text).first?.contains("list expired at 2001-01-01T00:00:00Z") == true)
  }
}
