import SallyportControl

/// One column of `report`, in its table and in its CSV.
struct ReportColumn: Sendable {
  /// Its name in CSV, which is that of the field in JSON.
  let name: String
  /// Its heading in the table, or nil if only CSV has it.
  var heading: String?
  let exact: @Sendable (ReportRow) -> String?
  /// The value for the table, if that is not the exact one.
  var readable: (@Sendable (ReportRow) -> String?)?

  static func all(by grouping: ReportGrouping) -> [ReportColumn] {
    let user = text("user", \.user)
    let server = text("server", \.server)
    let outcome = text("outcome", \.outcome)
    let app = text("app", \.app)
    let count = number("count") { $0.count }
    let problems = [number("refused") { $0.refused }, number("failed") { $0.failed }]
    let people = [number("users") { $0.users }, number("devices") { $0.devices }]
    let leading: [ReportColumn] =
      switch grouping {
      case .access: [user, server, outcome, count]
      case .device: [user, text("device", \.device), app, server, outcome, count]
      case .server: [server, count] + problems
      case .day: [text("day", \.day), count] + problems
      case .app: [app] + people + [count]
      case .version: [app, text("version", \.version)] + people + [count]
      case .os: [text("os", \.os)] + people + [count]
      }
    let isOfAccess = grouping == .access || grouping == .device
    return leading + [
      time("first", \.first, isShown: isOfAccess), time("last", \.last, isShown: grouping != .day),
      size("bytesSent", "SENT", \.bytesSent), size("bytesReceived", "RECEIVED", \.bytesReceived),
      duration("meanWait", "WAIT", \.meanWait), duration("meanConnect", isOfAccess ? nil : "CONNECT", \.meanConnect),
      ReportColumn(name: "slow", heading: isOfAccess ? nil : "SLOW") { "\($0.slow)" },
    ]
  }

  private typealias Field<Value> = KeyPath<ReportRow, Value> & Sendable

  private static func text(_ name: String, _ field: any Field<String?>) -> ReportColumn {
    ReportColumn(name: name, heading: name.uppercased()) { $0[keyPath: field] }
  }

  private static func number(_ name: String, _ value: @escaping @Sendable (ReportRow) -> Int?) -> ReportColumn {
    ReportColumn(name: name, heading: name.uppercased()) { value($0).map(String.init) }
  }

  private static func time(_ name: String, _ field: any Field<String>, isShown: Bool) -> ReportColumn {
    ReportColumn(name: name, heading: isShown ? name.uppercased() : nil) { $0[keyPath: field].withoutFraction }
  }

  private static func size(_ name: String, _ heading: String, _ field: any Field<Int>) -> ReportColumn {
    ReportColumn(name: name, heading: heading) {
      "\($0[keyPath: field])"
    } readable: {
      Waterfall.text(bytes: $0[keyPath: field])
    }
  }

  private static func duration(_ name: String, _ heading: String?, _ field: any Field<Double?>) -> ReportColumn {
    ReportColumn(name: name, heading: heading) {
      $0[keyPath: field].map { "\($0)" }
    } readable: {
      $0[keyPath: field].map(Waterfall.text(seconds:))
    }
  }
}
