import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `GET /api/v1/rules`: the entries of `servers` and `deny` that are in force. It has none of their secrets or files.
enum RuleList {
  private struct Entry: Encodable {
    struct Path: Encodable {
      let prefix: String
      let methods: [String]
      let allow: [String]
    }

    let host: String
    let ports: [String]
    let udpPorts: [String]
    /// The one kind of task for which the TCP ports are open.
    let only: String?
    let allow: [String]
    let except: [String]
    let paths: [Path]
    let tls: String
    let isEnforced: Bool
    let isTerminated: Bool
    let isPublished: Bool

    init(_ rule: Rule) {
      func text(_ range: ClosedRange<UInt16>) -> String {
        range.count == 1 ? "\(range.lowerBound)" : "\(range.lowerBound)-\(range.upperBound)"
      }
      host = rule.label
      ports = rule.ports.map(text)
      udpPorts = rule.udpPorts.map(text)
      only = rule.onlyKind?.rawValue
      allow = rule.audience.writtenEntries
      except = rule.exceptions?.writtenEntries ?? []
      paths = (rule.paths?.entries ?? []).map {
        Path(prefix: $0.prefix, methods: $0.methods.sorted(), allow: $0.audience.writtenEntries)
      }
      tls = rule.tlsMode.rawValue
      isEnforced = rule.isEnforced
      isTerminated = rule.isTerminated
      isPublished = rule.publication != nil
    }
  }

  private struct List: Encodable {
    let rules: [Entry]
    let deny: [String]
    let next: String?
  }

  private static let denyLimit = 1000

  static func serve(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let accessList = gateway.snapshot.configuration.accessList
    let limit = try request.pageRequest().limit
    let start = try request.number("after") ?? 0
    let search = try request.searchText("search")
    let target = try request.parameter("target", RequestTarget.forms, parse: { RequestTarget($0) })
    let host = target.map { accessList.fullName(of: $0.server.host) }
    @Sendable func list() -> List {
      let rules = host.map(accessList.rules(for:)) ?? accessList.rules
      let page = Array(
        rules.enumerated().lazy.dropFirst(start).filter { search?.matches(searchedText(of: $0.element)) ?? true }
          .prefix(limit))
      let deny = accessList.denyList.lazy.filter { pattern in
        search?.matches(pattern.description) != false && host.map(pattern.matches) != false
      }
      return List(
        rules: page.map { Entry($0.element) }, deny: deny.prefix(denyLimit).map(\.description),
        next: page.count == limit ? page.last.map { "\($0.offset + 1)" } : nil)
    }
    // A search may read 100,000 rules, which is too long for the main loop.
    guard search != nil else { return request.respond(json: list()) }
    gateway.runReport(respondingTo: request) { list().json }
  }

  private static func searchedText(of rule: Rule) -> String {
    let audiences = [rule.audience, rule.exceptions].compactMap(\.self) + (rule.paths?.entries.map(\.audience) ?? [])
    return ([rule.label] + audiences.flatMap(\.writtenEntries)).joined(separator: " ")
  }
}
