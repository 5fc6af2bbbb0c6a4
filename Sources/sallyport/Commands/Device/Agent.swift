import Glibc
import SallyportAgent
import SallyportClient
import SallyportConfiguration
import SallyportGateway
import SallyportSecureStore
import SallyportTransport
import SallyportWire

extension Command {
  static let agent = Command(
    name: "agent",
    summary: "Run an HTTP and SOCKS5 proxy on loopback that carries this user's programs through a gateway",
    options: [.agentListen, .forward] + Option.client + [.caCert, .agentPasswordFile, .clientSettings],
    example: "sallyport agent --listen 127.0.0.1:3128 --store ~/.sallyport", run: asyncCommand(runAgent))
}

@NetworkActor private func runAgent(_ arguments: Arguments) async throws(CommandFailure) {
  let address = try arguments.loopbackAddress(in: .agentListen)
  let forwards = try arguments.forwards(beside: address)
  let password = try arguments.agentPassword()
  let settings = try arguments.clientSettings(forAgentAt: address)
  let (session, device) = try await arguments.agentSession()
  raiseDescriptorLimit()

  let agent: Agent
  do { agent = try Agent(through: session, password: password) } catch { throw .failed("cannot start: \(error)") }
  try agent.listen(at: address, for: nil)
  for forward in forwards {
    try agent.listen(at: SocketAddress(address.address, port: forward.port), for: forward.server)
  }
  agent.onGatewayError = { Terminal.note(CommandFailure($0).message) }
  agent.onTunnelRefused = { Terminal.note(CommandFailure($1, about: "\($0)").message) }
  let stop = StopRequest()
  let supervisor = device.map {
    AgentSupervisor(of: agent, at: address, forwards: forwards, as: $0, settings: settings)
  }
  for forward in forwards { Terminal.note("sallyport: forwarding port \(forward.port) to \(forward.server)") }
  Terminal.note("sallyport: listening on \(address)")
  ServiceManager().ready(status: "listening on \(address)")
  if let supervisor { Task { if await supervisor.runUntilWiped() { stop.request(status: 1) } } }

  let status = await stop.status()
  await agent.stop()
  _exit(status)
}

extension Agent {
  fileprivate func listen(at address: SocketAddress, for server: Endpoint?) throws(CommandFailure) {
    do { try listen(at: address, forwardingTo: server) } catch {
      throw .failed("cannot listen on \(address): \(error)")
    }
  }
}

extension Arguments {
  /// Makes the agent's session. With nobody to ask for the password, a device whose keyring is locked or late starts
  /// locked, and the `AgentSupervisor` opens it when it can.
  fileprivate func agentSession() async throws(CommandFailure) -> (Session, Device?) {
    var configuration = SessionConfiguration()
    // Each caller has its own limit.
    configuration.maximumConnectionsPerHost = .max
    guard has(.store), environmentValue(StorePassword.variable) == nil, !Prompt.isAvailable, try store().hasSavedKey
    else { return try await session(configuration) }
    configuration.trust = try trust(in: .caCert)
    let device = try lockedDevice()
    await device.unlockFromKeyring(mayPrompt: false)
    return (Session(device: device, configuration: configuration), device)
  }

  fileprivate func clientSettings(forAgentAt address: SocketAddress) throws(CommandFailure) -> ClientSettings? {
    guard let folder = value(of: .clientSettings) else { return nil }
    guard has(.store) else { throw usageError("--client-settings needs --store") }
    return try ClientSettings(folder: folder, agent: address, store: store().directory)
  }
}
