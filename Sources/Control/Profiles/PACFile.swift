package import SallyportPolicy
package import SallyportWire

/// A proxy auto-config file. A listed host goes to the gateway on every port and even if it is denied, so that the
/// gateway decides and records it. The script is ES3, for Windows, and never asks DNS.
package struct PACFile: Sendable {
  static let mediaType = "application/x-ns-proxy-autoconfig"
  /// The size from which Chromium refuses a script.
  package static let chromiumSizeLimit = 1 << 20

  /// All of the script after its `preamble`. It depends only on the hosts, and may be large.
  let body: String

  /// Makes the file for the hosts of these rules, and for the short names that stand for them.
  package init(for accessList: AccessList) {
    self.init(hosts: accessList.rules.flatMap(accessList.hosts), listsAllShortNames: accessList.listsAllShortNames)
  }

  package init(hosts: [HostPattern], listsAllShortNames: Bool = false) {
    // The names' first labels, grouped by the rest of the name, which keeps the file small. `*` is one of them.
    var labels: [String: Set<Substring>] = [:]
    var ranges: [IPRange] = []
    for host in hosts {
      switch host {
      case .any:
        body = #"function FindProxyForURL(url, host) { return url.indexOf(PORTAL) == 0 ? "DIRECT" : GATEWAY; }"#
        return
      case .below(let suffix): labels[".\(suffix)", default: []].insert("*")
      case .exact(.name(let name)):
        let label = name.prefix { $0 != "." }
        labels[String(name[label.endIndex...]), default: []].insert(label)
      case .exact(.address(let address)): ranges.append(IPRange(around: address))
      case .range(let range): ranges.append(range)
      }
    }
    let domains = labels.sorted { $0.key < $1.key }.map { domain, labels in
      "\"\(domain) \(labels.contains("*") ? "*" : labels.sorted().joined(separator: " "))\""
    }
    body = """
      // Each is a domain, then the labels that are listed in it.
      var DOMAINS = [
      \(domains.joined(separator: ",\n"))
      ];
      // Whether every name without a dot is listed, apart from localhost.
      var SHORT_NAMES = \(listsAllShortNames);
      // The first and the last address of each range, in hexadecimal and in rising order.
      var V4 = "\(Self.table(of: ranges, isV4: true))";
      var V6 = "\(Self.table(of: ranges, isV4: false))";

      \(Self.lookup)
      """
  }

  /// Returns the script that sends the listed hosts to the gateway, or to a local agent's plain HTTP port.
  package func script(gateway: Endpoint, agent: Endpoint? = nil) -> String {
    Self.preamble(gateway: gateway, agent: agent) + body
  }

  /// Returns the script's first lines. The gateway's own pages go direct, since it opens no tunnel to itself.
  static func preamble(gateway: Endpoint, agent: Endpoint? = nil) -> String {
    """
    // Written by `sallyport pac`.
    var GATEWAY = "\(agent.map { "PROXY \($0)" } ?? "HTTPS \(gateway)")";
    var PORTAL = "\(Origin(scheme: .https, server: gateway))/";

    """
  }

  private static func table(of ranges: [IPRange], isV4: Bool) -> String {
    let sorted = ranges.filter { $0.first.isV4 == isV4 }
      .sorted { ($0.first.bits, $0.prefixLength) < ($1.first.bits, $1.prefixLength) }
    var outermost: [IPRange] = []
    for range in sorted where outermost.last?.contains(range.first) != true { outermost.append(range) }
    return outermost.flatMap { [$0.first, $0.last] }.map { address in
      (String(repeating: "0", count: 32) + String(address.bits, radix: 16)).suffix(isV4 ? 8 : 32)
    }.joined()
  }

  private static let lookup = #"""
    // Keys start with a space, so that no host can be taken for a property that every object has.
    var NAMES = {};
    for (var d = 0; d < DOMAINS.length; d++) {
      var words = DOMAINS[d].split(" ");
      for (var w = 1; w < words.length; w++) NAMES[" " + words[w] + words[0]] = true;
    }

    function isListedName(name) {
      if (SHORT_NAMES && name.indexOf(".") < 0 && name != "localhost") return true;
      for (var dot = name.indexOf("."); dot >= 0; dot = name.indexOf(".", dot + 1)) {
        if (NAMES[" *" + name.substring(dot)]) return true;
      }
      return NAMES[" " + name] === true;
    }

    function isInTable(table, hex) {
      var size = hex.length, low = 0, high = table.length / size / 2;
      while (low < high) {
        var middle = (low + high) >> 1;
        if (hex < table.substr(2 * middle * size, size)) high = middle;
        else if (hex > table.substr((2 * middle + 1) * size, size)) low = middle + 1;
        else return true;
      }
      return false;
    }

    function hexOfV4(text) {
      if (!/^\d+\.\d+\.\d+\.\d+$/.test(text)) return null;
      var parts = text.split("."), hex = "";
      for (var i = 0; i < 4; i++) {
        if (Number(parts[i]) > 255) return null;
        hex += (256 + Number(parts[i])).toString(16).substring(1);
      }
      return hex;
    }

    function hexOfGroups(text) {
      var groups = text ? text.split(":") : [], hex = "";
      for (var i = 0; i < groups.length; i++) hex += hexOfV4(groups[i]) || ("0000" + groups[i]).slice(-4);
      return hex;
    }

    function hexOfV6(text) {
      var halves = text.split("::"), head = hexOfGroups(halves[0]), tail = hexOfGroups(halves[1]);
      while (head.length + tail.length < 32) head += "0";
      return (head + tail).replace(/^0{20}ffff/, "");
    }

    function FindProxyForURL(url, host) {
      host = host.toLowerCase().replace(/^\[|[\].]$/g, "");
      var hex = host.indexOf(":") >= 0 ? hexOfV6(host) : hexOfV4(host);
      var isListed = hex ? isInTable(hex.length == 8 ? V4 : V6, hex) : isListedName(host);
      return isListed && url.indexOf(PORTAL) != 0 ? GATEWAY : "DIRECT";
    }
    """#
}
