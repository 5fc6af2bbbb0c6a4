import SallyportTransport
import SallyportWire

/// The DNS servers of a simulated network. They all have the same records.
final class SimulatedDNS {
  /// One loop's client of one server, in the place of c-ares.
  final class Client: DNSClient {
    private let server: SocketAddress
    private let timeout: Interval
    private let driver: SimulatedDriver
    private let network: SimulatedNetwork

    init(of server: SocketAddress, timeout: Interval, driver: SimulatedDriver, on network: SimulatedNetwork) {
      self.server = server
      self.timeout = timeout
      self.driver = driver
      self.network = network
    }

    func query(_ name: String, for type: DNSRecordType, completion: @escaping (DNSAnswer) -> Void) {
      let dns = network.dns
      if type == .a { dns.lookups.append((name, server)) }
      let isSilent = dns.silentServers.contains(server.address)
      let answer = isSilent ? .failure(.timedOut) : dns.answer(name, type)
      // c-ares gives up a little after the timeout.
      let delay = isSilent ? Interval(nanoseconds: timeout.nanoseconds / 5 * 7) : dns.delay
      network.schedule(at: network.clock.now + delay) { [network, driver] in
        network.run(on: driver) { completion(answer) }
      }
    }

    func retire() {}
  }

  var records: [String: [IPAddress]] = [:]
  var timeToLive: Interval = .seconds(60)
  /// How long an answer takes. It is that of the moment at which it was asked for.
  var delay: Interval = .seconds(0)
  var silentServers: Set<IPAddress> = []
  /// The A queries so far.
  private(set) var lookups: [(name: String, server: SocketAddress)] = []

  private func answer(_ name: String, _ type: DNSRecordType) -> DNSAnswer {
    let addresses = (records[name] ?? []).filter { $0.isV4 == (type == .a) }
    return addresses.isEmpty ? .failure(.notFound) : .addresses(addresses, timeToLive: timeToLive, cameOverTCP: false)
  }
}
