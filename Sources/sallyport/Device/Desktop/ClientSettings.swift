import FoundationEssentials
import Glibc
import SallyportConfiguration
import SallyportControl
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportWire

/// The files that send ssh and git to the agent for the listed servers, and leave all other servers alone.
struct ClientSettings {
  private static let heading = "# The Sallyport agent rewrites this file when the gateway's list of servers changes."
  /// The most labels that a `*.suffix` entry stands for in git's settings, where an asterisk matches only one.
  private static let gitLabelLimit = 3
  /// The most ports of one range that git gets a setting for. Of a longer range it gets only 80 and 443.
  private static let gitPortLimit = 16

  let folder: String
  let program: String
  let store: String
  private let agent: SocketAddress

  init(folder: String, agent: SocketAddress, store: String) throws(CommandFailure) {
    self.folder = folder
    self.agent = agent
    self.store = realPath(of: store)
    program = realPath(of: "/proc/self/exe")
    // These paths are written into files that have one setting on a line.
    for path in [folder, program, self.store] where path.utf8.contains(where: { $0 < .space || $0 == 0x7F }) {
      throw .usage("the path \(path.quoted) has a control character")
    }
  }

  static func sshFile(in folder: String) -> String { "\(folder)/ssh_config" }
  static func gitFile(in folder: String) -> String { "\(folder)/gitconfig" }
  private static func listFile(in folder: String) -> String { "\(folder)/servers.json" }

  /// The last list that was written, with which a browser can be served before the keyring or the network is there.
  var savedList: PermittedServers? {
    try? JSONDecoder().decode(PermittedServers.self, from: Data(readFile(at: Self.listFile(in: folder))))
  }

  func write(_ list: PermittedServers) throws(CommandFailure) {
    try replaceFile(at: Self.sshFile(in: folder), with: sshSettings(for: list).utf8)
    try replaceFile(at: Self.gitFile(in: folder), with: gitSettings(for: list).utf8)
    try replaceFile(at: Self.listFile(in: folder), with: CommandFailure.catching { try JSONEncoder().encode(list) })
  }

  /// Removes the files. Both programs pass over an included file that is missing.
  static func remove(from folder: String) {
    for file in [sshFile(in: folder), gitFile(in: folder), listFile(in: folder)] { unlink(file) }
  }

  /// Returns ssh's settings. `Match final` is not used, since it makes ssh read the user's whole file a second time under
  /// each host's real name, which changes the settings of other hosts too.
  private func sshSettings(for list: PermittedServers) -> String {
    let command = [program, "tunnel", "--store", store].map { $0.inShellQuotes.replacing("%", with: "%%") }
    let blocks = Dictionary(grouping: list.namedServers, by: \.ports).map { ports, servers in
      let patterns = servers.map { $0.host == .any ? "*,!localhost,!127.*,!::1" : $0.host.description }
      let hosts = patterns.joined(separator: ",")
      let isOpen = ports.map { "%p -ge \($0.lowerBound) -a %p -le \($0.upperBound)" }.joined(separator: " -o ")
      return
        "Match host \(hosts) exec \"test \(isOpen)\"\n  ProxyCommand \(command.joined(separator: " ")) '%h:%p'"
    }
    return ([Self.heading] + blocks.sorted()).joined(separator: "\n") + "\n"
  }

  private func gitSettings(for list: PermittedServers) -> String {
    let sections = list.namedServers.flatMap { host, ports in
      Self.gitURLs(of: host, ports: ports).map { "[http \"\($0)\"]" }
    }
    return ([Self.heading] + sections.map { "\($0)\n\tproxy = http://\(agent)" }).joined(separator: "\n") + "\n"
  }

  private static func gitURLs(of pattern: HostPattern, ports: [ClosedRange<UInt16>]) -> [String] {
    let hosts: [String] =
      switch pattern {
      case .exact(let host): ["\(host)"]
      case .below(let suffix): (1...gitLabelLimit).map { String(repeating: "*.", count: $0) + suffix }
      // Names of one label are left out, such as localhost.
      case .any: (1...gitLabelLimit + 1).map { String(repeating: "*.", count: $0) + "*" }
      case .range: []
      }
    let ports = ports.flatMap { $0.count <= gitPortLimit ? Array($0) : [80, 443].filter($0.contains) }
    return hosts.flatMap { host in
      ports.flatMap { port in
        (port == 80 ? ["http"] : port == 443 ? ["https"] : ["http", "https"]).map { "\($0)://\(host):\(port)" }
      }
    }
  }
}

extension PermittedServers {
  /// The entries that ssh and git can express, which are all but address ranges. Each host has been parsed, so nothing
  /// that a gateway sends can become another setting.
  fileprivate var namedServers: [(host: HostPattern, ports: [ClosedRange<UInt16>])] {
    servers.compactMap { entry in
      guard let host = HostPattern(entry.host), !entry.ports.isEmpty else { return nil }
      if case .range = host { return nil }
      return (host, entry.ports)
    }
  }

  /// Returns the PAC file that sends the listed servers to the agent, apart from those at which the user signs in.
  func pacScript(agent: SocketAddress) -> String {
    let proxy = Endpoint(.address(agent.address), port: agent.port)
    let listed = PACFile(hosts: servers.compactMap { HostPattern($0.host) }).script(gateway: proxy, agent: proxy)
    let exceptions = signInHosts.compactMap { Host($0) }.map { HostPattern.exact($0).description }
    return """
      \(listed)

      var SIGN_IN = " \(exceptions.joined(separator: " ")) ", findListed = FindProxyForURL;
      FindProxyForURL = function (url, host) {
        return SIGN_IN.indexOf(" " + host.toLowerCase() + " ") >= 0 ? "DIRECT" : findListed(url, host);
      };

      """
  }
}

extension String {
  fileprivate var inShellQuotes: String {
    "'" + unicodeScalars.map { $0 == "'" ? #"'\''"# : String($0) }.joined() + "'"
  }
}
