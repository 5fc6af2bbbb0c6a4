import Glibc
import SallyportAgent
import SallyportClient
import SallyportWire

extension Command {
  static let tunnel = Command(
    name: "tunnel", summary: "Join stdin and stdout to a server through a gateway, as ssh's ProxyCommand",
    operands: [Operand(name: "HOST:PORT", help: "The server")], options: Option.client,
    example: "sallyport tunnel --store ~/.sallyport build.corp.example:22", run: runTunnel)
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

private func relay(to server: Endpoint, _ arguments: Arguments) async throws(CommandFailure) {
  let (session, _) = try await arguments.session()
  do { try await session.tunnel(StandardStreams(), to: server) } catch {
    throw CommandFailure(error, about: "\(server)")
  }
}
