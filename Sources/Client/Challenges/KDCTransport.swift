import FoundationEssentials
import SallyportKerberos
import SallyportWire

/// Carries Kerberos messages to a realm's KDCs, each in a tunnel of its own (RFC 4120 §7.2.2).
@NetworkActor struct KDCTransport {
  private static let timeout: Interval = .seconds(10)
  /// The limit for a KDC's reply. Active Directory's largest tickets have 64 KB.
  private static let largestReply = 1 << 20

  let gatewayClient: GatewayClient
  let settings: KerberosSettings

  /// Runs a ticket request to its end. It throws a `KerberosError` if the Kerberos library or a KDC rejects it.
  func complete(_ makeRequest: @escaping @Sendable () throws -> TicketRequest) async throws -> UserTicket {
    let request = try await blocking(makeRequest)
    var reply: [UInt8] = []
    var unresponsive: Set<Endpoint> = []
    while true {
      switch try await blocking({ [reply] in try request.step(after: reply) }) {
      case .send(let message, let realm): reply = try await self.reply(to: message, in: realm, skipping: &unresponsive)
      case .done(let ticket): return ticket
      }
    }
  }

  private func reply(to message: [UInt8], in realm: String, skipping unresponsive: inout Set<Endpoint>) async throws
    -> [UInt8]
  {
    var causes: [String] = []
    for server in try settings.servers(of: realm) where !unresponsive.contains(server) {
      do {
        return try await withTimeout(Self.timeout, throwing: ClientError(.timedOut, "it did not answer in time")) {
          try await reply(to: message, from: server)
        }
      } catch let error as ClientError where error.code != .cancelled {
        unresponsive.insert(server)
        causes.append("\(server): \(error)")
      }
    }
    throw ClientError(.kerberosFailed, "cannot reach a KDC of \(realm): \(causes.joined(separator: "; "))")
  }

  private func reply(to message: [UInt8], from server: Endpoint) async throws -> [UInt8] {
    let tunnel = try await gatewayClient.tunnel(to: server)
    defer { tunnel.close() }
    tunnel.send(withUnsafeBytes(of: UInt32(message.count).bigEndian) { Data($0) } + message)
    var received = Data()
    while let chunk = try await tunnel.read() {
      received += chunk
      guard received.count >= 4 else { continue }
      let length = received.prefix(4).reduce(0) { $0 << 8 | Int($1) }
      guard (1...Self.largestReply).contains(length) else { throw ClientError(.kerberosFailed, "it is no KDC") }
      guard received.count >= 4 + length else { continue }
      // Closing alone would be an abort in the gateway's log.
      tunnel.finish()
      return Array(received.dropFirst(4).prefix(length))
    }
    throw ClientError(.connectionTerminated, "it closed the connection without an answer")
  }
}
