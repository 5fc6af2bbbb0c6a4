import SallyportPolicy
import SallyportWire

extension Cluster {
  private static let maxMembers = 64

  /// Reads a server's `cluster`.
  init(setting: Setting) throws(Diagnostic) {
    let entries = try setting.nonEmptyItems()
    guard entries.count <= Self.maxMembers else {
      throw setting.diagnostic(
        "there are \(entries.count) members", fix: "list at most \(Self.maxMembers), or a name with many addresses")
    }
    var members: [Member] = []
    for entry in entries {
      let member = try Member(setting: entry)
      if let first = members.firstIndex(where: { $0.host == member.host && $0.port == member.port }) {
        throw entry.diagnostic(
          "this member is already listed on line \(entries[first].line)", fix: "keep one of the two")
      }
      members.append(member)
    }
    self.init(members)
  }
}

extension Cluster.Member {
  fileprivate init(setting: Setting) throws(Diagnostic) {
    guard case .mapping = setting.content else {
      try self.init(address: setting, priority: 1)
      return
    }
    let section = try setting.section(keys: ["address", "priority"])
    try self.init(
      address: section.required("address", example: "10.1.0.5:443"),
      priority: section["priority"]?.integer(in: 1...65535) ?? 1)
  }

  private init(address: Setting, priority: Int) throws(Diagnostic) {
    let text = try address.text()
    if let host = Host(text) {
      self.init(host: host, priority: priority)
    } else if let endpoint = Endpoint(text) {
      self.init(host: endpoint.host, port: endpoint.port, priority: priority)
    } else {
      throw address.invalid(
        "a host, with or without a port", fix: #"write it like node1.corp.example, 10.1.0.5:443 or "[fd00::5]:443""#)
    }
  }
}
