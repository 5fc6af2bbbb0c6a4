import FoundationEssentials
import SallyportClient
import SallyportTransport
import SallyportWire

/// A connection that the agent carries without HTTP: one that speaks SOCKS5, or one to a forwarded port. The gateway
/// sees a CONNECT like any other.
@NetworkActor final class AgentTunnel {
  private static let handshakeTimeout: Interval = .seconds(10)

  private let caller: AsyncByteStream
  private let agent: Agent
  private let job: Job
  /// Whether the caller waits for a SOCKS reply.
  private var owesReply = false

  init(from socket: Socket, for agent: Agent) {
    self.agent = agent
    caller = AsyncByteStream(socket)
    job = Job(isTunnel: true, in: agent.session)
    // The gateway and the caller each have their own timeouts.
    job.stopTimeouts()
    caller.onFailure = { [job] in job.end(with: ClientError.cancelled) }
  }

  func forward(to server: Endpoint) {
    Task { await carry(to: server) }
  }

  /// Reads the server's name from the caller. One who may not use the agent is offered no authentication method.
  func serveSOCKS(isAdmitted: Bool) {
    Task {
      do {
        let server = try await withTimeout(Self.handshakeTimeout, throwing: .cancelled) { [self] in
          try await handshake(isAdmitted: isAdmitted)
        }
        await carry(to: server)
      } catch {
        reply(error as? SOCKSReply ?? .generalFailure)
        caller.finish()
        caller.close()
      }
    }
  }

  func abort() {
    job.end(with: ClientError.cancelled)
    caller.close()
  }

  private func handshake(isAdmitted: Bool) async throws -> Endpoint {
    let greeting = try await read(SOCKSGreeting.parse, length: \.length)
    guard isAdmitted, greeting.offersNoAuthentication else {
      caller.send(Data(SOCKSGreeting.refusal))
      throw SOCKSReply.notAllowed
    }
    caller.send(Data(SOCKSGreeting.acceptance))
    owesReply = true
    return try await read(SOCKSRequest.parse, length: \.length).server
  }

  /// Reads one message, and leaves what follows it to be read again.
  private func read<Message>(_ parse: ([UInt8]) throws -> Message?, length: (Message) -> Int) async throws -> Message {
    var bytes: [UInt8] = []
    while let data = try await caller.read() {
      bytes += data
      guard let message = try parse(bytes) else { continue }
      caller.unread(Data(bytes[length(message)...]))
      return message
    }
    throw ClientError.cancelled
  }

  private func carry(to server: Endpoint) async {
    var isOpen = false
    do {
      try await job.run { [self] in
        let remote = try await job.openTunnel(to: server)
        isOpen = true
        agent.report(gatewayError: nil)
        reply(.succeeded)
        try await job.relay(between: caller, and: remote)
      }
    } catch {
      if !isOpen { refuse(ClientError(wrapping: error), for: server) }
    }
    job.end()
    caller.close()
  }

  /// Tells a SOCKS caller the kind of failure. The caller of a forwarded port sees only a reset.
  private func refuse(_ error: ClientError, for server: Endpoint) {
    guard error.code != .cancelled else { return }
    agent.onTunnelRefused?(server, error)
    guard owesReply else { return }
    reply(SOCKSReply(error))
    caller.finish()
  }

  private func reply(_ reply: SOCKSReply) {
    guard owesReply else { return }
    owesReply = false
    caller.send(Data(reply.bytes))
  }
}

extension SOCKSReply {
  fileprivate init(_ error: ClientError) {
    switch error.code {
    case .gatewayUnreachable, .gatewayUntrusted: self = .networkUnreachable
    case .dnsError, .dnsTimeout, .destinationIPUnroutable, .connectionTimeout, .timedOut: self = .hostUnreachable
    case .connectionRefused, .parentRefused: self = .connectionRefused
    case .unauthenticated: self = .notAllowed
    default: self = AgentRefusal(error).status == 403 ? .notAllowed : .generalFailure
    }
  }
}
