import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `GET /api/v1/search`: the people, devices and servers that have a text in their names.
///
/// The registry is searched in its own job, so no worker and no lock of theirs waits. A person who has only a token or
/// an outside certificate has no row, and is found in the configuration or in the recent records.
struct Search: Encodable, Sendable {
  /// The most results of each kind.
  private static let limit = 20

  private var users: [UserEntry] = []
  /// The names that have no row in the registry.
  private var otherUsers: [String] = []
  private var devices: [DeviceEntry] = []
  /// The hosts of rules, which may be patterns, and those that were lately asked for.
  private var servers: [String] = []
  /// Whether no list was cut at the limit.
  private var isComplete = true

  static func serve(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    guard let text = try request.searchText("text") else {
      throw LocalRequestError(400, "Give the text to search for, as in ?text=anna.")
    }
    let configuration = gateway.snapshot.configuration
    let describer = DeviceDescriber(of: gateway)
    gateway.workers.query {
      ($0.recorder.recent, Array($0.upstreams.histories.summaries.keys))
    } completion: { parts in
      let tasks = parts.flatMap(\.0).map(\.task)
      let names = Set(tasks.compactMap(\.user))
      let hosts = Set((tasks.compactMap(\.request.server) + parts.flatMap(\.1)).map(\.host))
      @Sendable func search(_ registry: Registry?) throws -> Search {
        var search = Search()
        search.findServers(text, among: hosts, under: configuration)
        try search.findOtherUsers(text, among: names, under: configuration, beside: registry)
        if let registry { try search.findRows(text, in: registry, with: describer) }
        return search
      }
      gateway.read(respondingTo: request, search)
    }
  }

  private mutating func findServers(_ text: SearchText, among seen: Set<Host>, under configuration: Configuration) {
    let listed = Set(configuration.accessList.rules.map(\.label).filter(text.matches))
    let others = Set(seen.map { HostPattern.exact($0).description }.filter(text.matches)).subtracting(listed)
    servers = cutting(listed.sorted() + others.sorted())
  }

  private mutating func findOtherUsers(
    _ text: SearchText, among seen: Set<String>, under configuration: Configuration, beside registry: Registry?
  ) throws {
    let names = seen.union(configuration.userDirectory.tokenGroups(atUnixTime: .min).keys)
    let matching = cutting(names.filter(text.matches).sorted())
    var taken = Set(try registry?.users(named: matching).map { CaselessName($0.name) } ?? [])
    otherUsers = matching.filter { taken.insert(CaselessName($0)).inserted }
  }

  private mutating func findRows(_ text: SearchText, in registry: Registry, with describer: DeviceDescriber) throws {
    users = try UserEntry.entries(for: cutting(registry.searchUsers(for: text, limit: Self.limit + 1)), in: registry)
    devices = try describer.entries(cutting(registry.searchDevices(for: text, limit: Self.limit + 1)), in: registry)
  }

  private mutating func cutting<Item>(_ items: [Item]) -> [Item] {
    if items.count > Self.limit { isComplete = false }
    return Array(items.prefix(Self.limit))
  }
}

extension LocalRequest {
  func searchText(_ name: String) throws(LocalRequestError) -> SearchText? {
    let form = "1 to \(SearchText.wordLimit) words, with at most \(SearchText.sizeLimit) bytes in all"
    return try parameter(name, form, parse: SearchText.init)
  }
}

extension RunningGateway {
  /// Sends the result of a read that also works without a registry, in which case it is given nil and runs at once.
  func read<Value: Encodable & Sendable>(
    respondingTo request: LocalRequest, _ job: @escaping @Sendable (Registry?) throws -> Value
  ) {
    if let registryWriter = control.registryWriter { return registryWriter.read(respondingTo: request, job) }
    do {
      request.respond(json: try job(nil))
    } catch {
      request.fail(with: LocalRequestError(ofRegistry: error))
    }
  }
}
