import Glibc
import SallyportAgent
import SallyportClient
import SallyportConfiguration
import SallyportSecureStore
import SallyportWire

extension Command {
  static let tunnel = Command(
    name: "tunnel", summary: "Join stdin and stdout to a server through a gateway, as ssh's ProxyCommand",
    operands: [Operand(name: "HOST:PORT", help: "The server")], options: Option.client + [.agent],
    example: "sallyport tunnel --store ~/.sallyport build.corp.example:22", run: runTunnel)
}

extension Option {
  fileprivate static let agent = Option(
    flag: "--agent", valueName: "ADDR", help: "The running agent to go through (default: that of the store, if any)")
}

private func runTunnel(_ arguments: Arguments) throws(CommandFailure) {
  let server = try arguments.server(arguments.operands[0])
  // This is checked before any task starts, since the next file that is opened takes the number of one that is closed.
  guard fcntl(STDIN_FILENO, F_GETFD) >= 0, fcntl(STDOUT_FILENO, F_GETFD) >= 0 else {
    throw arguments.usageError("stdin and stdout must be open")
  }
  signal(SIGPIPE, SIG_IGN)
  let run = asyncCommand { (arguments: Arguments) async throws(CommandFailure) in try await relay(to: server, arguments)
  }
  try run(arguments)
}

@NetworkActor private func relay(to server: Endpoint, _ arguments: Arguments) async throws(CommandFailure) {
  if let agent = try arguments.agentForTunnel() {
    do {
      return try await AgentClient.relay(between: StandardStreams(), and: agent.openTunnel(to: server))
    } catch let error as ClientError where arguments.has(.store) && error.isLock {
      // The password can still open the store for this one tunnel.
    } catch {
      throw CommandFailure(error, about: "\(server)")
    }
  }
  let (session, _) = try await arguments.session()
  do { try await session.tunnel(StandardStreams(), to: server) } catch {
    throw CommandFailure(error, about: "\(server)")
  }
}

extension Arguments {
  /// Returns the agent to go through, or nil if the command is to reach the gateway by itself.
  fileprivate func agentForTunnel() throws(CommandFailure) -> AgentClient? {
    let given = Option.client.filter(has).map(\.flag)
    if has(.agent) {
      if let other = given.first { throw usageError("--agent has its own way to the gateway, so it takes no \(other)") }
      let address = try loopbackAddress(in: .agent)
      return AgentClient(at: Endpoint(.address(address.address), port: address.port))
    }
    if given == [Option.store.flag], environmentValue(StorePassword.variable) == nil { return try store().runningAgent }
    guard given.isEmpty else { return nil }
    guard let agent = (try? store())?.runningAgent else {
      throw usageError("no agent is running; run `sallyport agent install`, or give either --store or --proxy")
    }
    return agent
  }
}
