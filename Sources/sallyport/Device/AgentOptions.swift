import SallyportAgent
import SallyportConfiguration
import SallyportWire

enum AgentPassword {
  static let variable = "SALLYPORT_AGENT_PASSWORD"
}

extension Option {
  static let agentListen = Option(
    flag: "--listen", valueName: "ADDR",
    help: "A loopback address and a port; a port alone means 127.0.0.1 (default: 3128)")
  static let forward = Option(
    flag: "--forward", valueName: "LOCALPORT=HOST:PORT", help: "Also carry each connection to that port to one server",
    isRepeatable: true)
  static let agentPasswordFile = Option(
    flag: "--password-file", valueName: "FILE",
    help: "Also serve other users who show the password in this file (default: \(AgentPassword.variable))")
  static let clientSettings = Option(
    flag: "--client-settings", valueName: "DIR", help: "Keep settings for ssh and git up to date in this folder")
}

extension Arguments {
  /// Returns the agent's address, as the option gives it.
  func loopbackAddress(in option: Option) throws(CommandFailure) -> SocketAddress {
    let text = value(of: option) ?? "3128"
    let usual = IPAddress(v4: 0x7F00_0001)
    guard let endpoint = Endpoint(UInt16(text) == nil ? text : "localhost:\(text)") else {
      throw usageError("\(option.flag) takes an address and a port, as in 127.0.0.1:3128, and not \(text.quoted)")
    }
    if endpoint.host == .name("localhost") { return SocketAddress(usual, port: endpoint.port) }
    guard case .address(let address) = endpoint.host, address.scope == .loopback, address.embeddedV4 == nil else {
      throw usageError(
        "the agent listens on loopback only, as in 127.0.0.1:3128 or [::1]:3128, and not on \(text.quoted)")
    }
    return SocketAddress(address, port: endpoint.port)
  }

  /// Parses each `--forward`. No two may have one port, and none that of the proxy.
  func forwards(beside proxy: SocketAddress) throws(CommandFailure) -> [PortForward] {
    var taken: Set<UInt16> = [proxy.port]
    return try values(of: .forward).map { text throws(CommandFailure) in
      let parts = text.split(separator: "=", maxSplits: 1).map(String.init)
      guard parts.count == 2, let port = UInt16(parts[0]), port != 0 else {
        throw usageError("--forward takes LOCALPORT=HOST:PORT, as in 5432=db.corp.example:5432, and not \(text.quoted)")
      }
      guard taken.insert(port).inserted else { throw usageError("the local port \(port) is given twice") }
      return PortForward(port: port, server: try server(parts[1]))
    }
  }

  /// Returns the password for other users. In a file it is the first line, however an editor has saved it.
  func agentPassword() throws(CommandFailure) -> String? {
    guard let path = value(of: .agentPasswordFile) else {
      guard let password = environmentValue(AgentPassword.variable) else { return nil }
      guard !password.isEmpty else { throw usageError("\(AgentPassword.variable) is empty") }
      return password
    }
    let bytes = try contents(ofFileAt: path, for: .agentPasswordFile).trimmingPrefix([0xEF, 0xBB, 0xBF])
    let line = bytes.prefix { $0 != .lineFeed && $0 != .carriageReturn }
    guard let password = String(validating: line, as: UTF8.self), !password.isEmpty else {
      throw usageError("the first line of \(path.quoted) must be a password in UTF-8")
    }
    return password
  }
}
