import SallyportMetrics
import SallyportRegistry
import TestSupport
import Testing

@Suite struct HistoryTests {
  private func series(_ user: String, _ host: String, _ outcome: Outcome = .ok) -> HistorySeries {
    var series = HistorySeries(.access)
    series.user = user
    series.server = HistoryServer(host: host, port: "443")
    series.outcome = outcome.rawValue
    return series
  }

  private func one(onDay day: Int, second: Int = 0, bytes: Int = 0) -> DatedUsage {
    var usage = Usage()
    usage.count = 1
    usage.bytesReceived = bytes
    return DatedUsage(usage, at: day * 86400 + second)
  }

  private func read(_ fixture: RegistryFixture, _ filter: HistoryFilter) throws -> [HistorySeries: DatedUsage] {
    var found: [HistorySeries: DatedUsage] = [:]
    try HistoryReader(at: fixture.location).forEachSeries(in: filter) { found[$0] = $1 }
    return found
  }

  private func incident(_ number: Int, user: String?, host: String = "wiki") -> Incident {
    Incident(
      id: String(0x1000 + number, radix: 16), time: number, kind: .refused, user: user,
      server: HistoryServer(host: host, port: "443"), outcome: "not_allowed", wait: nil, record: "{}")
  }

  @Test(arguments: RegistryFixture.Kind.allCases)
  func everyRangeOfDaysGivesThePlainSumsInWhateverOrderTheyWereSaved(in kind: RegistryFixture.Kind) throws {
    let fixture = try RegistryFixture(kind)
    let registry = try fixture.open()
    var random = SeededGenerator(seed: 21)
    var saved: [(series: HistorySeries, usage: DatedUsage)] = []
    for round in 0..<60 {
      let batch = (0..<random.number(1...5)).map { _ in
        let day = 100 + round / 6 + random.number(-3...1)
        let key = series("user\(random.number(0...2))", "host\(random.number(0...3))")
        return (series: key, usage: one(onDay: day, second: random.number(0...86399), bytes: random.number(0...999)))
      }
      #expect(
        try registry.saveHistory(batch.map { HistoryAddition($0.usage, to: $0.series, rule: nil) }, incidents: []))
      saved += batch
    }

    for firstKept in [0, 103] {
      while try registry.expireHistory(before: firstKept, incidentsBefore: 0) {}
      for first in stride(from: 96, through: 111, by: 2) {
        for last in [first, first + 3, 200] {
          let within = saved.filter { (first...last).contains($0.usage.day) && $0.usage.day >= firstKept }
          let filter = HistoryFilter(.access, days: first...last)
          #expect(try read(fixture, filter) == within.reduce(into: [:]) { $0.add($1.usage, for: $1.series) })

          var days: [Int: DatedUsage] = [:]
          try HistoryReader(at: fixture.location).forEachDay(in: filter) { days.add($1, for: $1.day) }
          #expect(days == within.reduce(into: [:]) { $0.add($1.usage, for: $1.usage.day) })
        }
      }
    }
  }

  @Test(arguments: RegistryFixture.Kind.allCases)
  func refusedNamesAreBoundedAndHideNothingElse(in kind: RegistryFixture.Kind) throws {
    let fixture = try RegistryFixture(kind)
    let registry = try fixture.open()
    for batch in 0..<5 {
      let names = (0..<70).map { series(batch.isMultiple(of: 2) ? "eve" : "EVE", "n\(batch)-\($0)", .notAllowed) }
      _ = try registry.saveHistory(names.map { HistoryAddition(one(onDay: 9), to: $0, rule: nil) }, incidents: [])
    }
    let later = [series("eve", "payroll", .notAllowed), series("eve", "wiki"), series("bob", "other", .notAllowed)]
    _ = try registry.saveHistory(
      later.map { HistoryAddition(one(onDay: 9), to: $0, rule: $0.server.host) }, incidents: [])

    let all = try read(fixture, HistoryFilter(.access, days: 9...9))
    #expect(all.count == 100 + 2 + 3)
    #expect(all.values.map(\.usage.count).reduce(0, +) == 353)
    #expect(all[later[1]] != nil && all[later[2]] != nil)
    var payroll = HistoryFilter(.access, days: 9...9)
    payroll.server = ServerFilter(host: "payroll", port: 443, rule: "payroll")
    #expect(try read(fixture, payroll).keys.map(\.server.description) == ["payroll"])
  }

  @Test(arguments: RegistryFixture.Kind.allCases)
  func repeatedIncidentsPushOutOnlyTheirLike(in kind: RegistryFixture.Kind) throws {
    let fixture = try RegistryFixture(kind)
    let registry = try fixture.open()
    let early = [incident(1, user: "anna", host: "payroll"), incident(2, user: "bob")]
    _ = try registry.saveHistory([], incidents: early + (10..<60).map { incident($0, user: "Anna") })
    _ = try registry.saveHistory([], incidents: (100..<400).map { incident($0, user: "eve", host: "n\($0)") })

    func times(of user: String) throws -> [Int] {
      var filter = IncidentFilter()
      filter.user = UserFilter(name: user, userID: nil)
      return try HistoryReader(at: fixture.location).incidents(matching: filter, limit: 1000).map(\.time)
    }
    #expect(try times(of: "ANNA") == (40..<60).reversed() + [1])
    #expect(try times(of: "bob") == [2])
    #expect(try times(of: "eve") == (200..<400).reversed())

    while try registry.expireHistory(before: 0, incidentsBefore: 58) {}
    #expect(try times(of: "anna") == [59, 58])
  }
}
