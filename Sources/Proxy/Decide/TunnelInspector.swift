import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// Judges the TLS handshake inside a tunnel from its hellos, and holds each of them back until it is judged.
/// It does no I/O and decrypts nothing.
final class TunnelInspector {
  struct Rejection: Error, Equatable {
    let termination: Termination
    /// Nil where TLS is not being spoken.
    let alert: TLSAlert?
  }

  /// Enough for the largest hello in the smallest records.
  private static let holdLimit: Int = 8 * HelloReader.sizeLimit

  private struct Gate {
    var reader: HelloReader
    var held: [UInt8] = []
    var isOpen = false
  }

  private(set) var serverHello: ServerHello?

  /// What the ClientHello asks for, if that is not the target.
  private(set) var otherName: Host?
  /// Whether a side has started with something other than TLS.
  private(set) var hasSeenPlaintext = false
  private var permit: Permit
  private var blocked: BlockedProtocols
  private var client = Gate(reader: HelloReader(from: .client))
  private var server = Gate(reader: HelloReader(from: .server))
  private var hasClientHello = false

  init(for permit: borrowing Permit, blocked: BlockedProtocols) {
    self.permit = Permit(copying: permit)
    self.blocked = blocked
  }

  func adopt(_ permit: borrowing Permit, blocked: BlockedProtocols) {
    self.permit = Permit(copying: permit)
    self.blocked = blocked
  }

  func isWatching(_ sender: HelloReader.Sender) -> Bool {
    !(sender == .client ? client : server).isOpen
  }

  /// Takes the next bytes of a sender that is being watched, and gives those that may pass now.
  func inspect(_ bytes: Bytes, from sender: HelloReader.Sender) throws(Rejection) -> [UInt8] {
    try sender == .client ? inspectClient(bytes) : inspectServer(bytes)
  }

  /// What is still held when its sender ends. Half a hello completes no handshake, and may be another protocol's data.
  func remainder(from sender: HelloReader.Sender) -> [UInt8] {
    if requiresTLS { return [] }
    return sender == .client ? Self.release(&client) : Self.release(&server)
  }

  /// The client is watched until the server's last hello, since a retry brings a second ClientHello.
  private func inspectClient(_ bytes: Bytes) throws(Rejection) -> [UInt8] {
    client.held.append(bytes)
    if hasClientHello, server.isOpen { client.isOpen = true }
    var offset = 0
    while !client.isOpen, let finding = try Self.next(in: bytes, at: &offset, &client) {
      if finding == .otherProtocol {
        try refuseIfTLSIsRequired("client")
        client.isOpen = true
      }
      guard case .clientHello(let hello) = finding else { continue }
      hasClientHello = true
      try judge(hello)
    }
    let isHeld = client.reader.isInsideHello || (requiresTLS && !hasClientHello)
    return client.isOpen || !isHeld ? Self.release(&client) : []
  }

  private func inspectServer(_ bytes: Bytes) throws(Rejection) -> [UInt8] {
    server.held.append(bytes)
    var offset = 0
    var hasJudged = false
    while !server.isOpen, let finding = try Self.next(in: bytes, at: &offset, &server) {
      if finding == .otherProtocol { try refuseIfTLSIsRequired("server") }
      server.isOpen = true
      hasJudged = true
      guard case .serverHello(let hello) = finding else { continue }
      serverHello = hello
      try judge(hello)
      server.isOpen = !hello.isRetryRequest
    }
    // Unless TLS is expected, what merely looks like its other records may be another protocol's greeting.
    let mayPass = hasJudged || !(hasClientHello || requiresTLS || server.reader.hasSeenWarning)
    return server.isOpen || (mayPass && !server.reader.isInsideHello) ? Self.release(&server) : []
  }

  private var requiresTLS: Bool { permit.rule.tlsMode != .optional }

  private func refuseIfTLSIsRequired(_ speaker: String) throws(Rejection) {
    hasSeenPlaintext = true
    guard requiresTLS else { return }
    throw Rejection(
      termination: Termination(.plaintextRefused, cause: "the \(speaker) did not start with TLS"), alert: nil)
  }

  private func judge(_ hello: ClientHello) throws(Rejection) {
    guard let name = hello.serverName else { return }
    let host = Host(name)
    guard let host,
      host == permit.target.host
        || permit.allows(serverName: host)
    else {
      let cause = "the ClientHello asks for \(host?.description ?? "a malformed name")"
      throw Rejection(termination: Termination(.sniMismatch, cause: cause), alert: .accessDenied)
    }
    if host != permit.target.host { otherName = host }
  }

  private func judge(_ hello: ServerHello) throws(Rejection) {
    guard let version = hello.version, !blocked.versions.contains(version) else {
      let cause = "the server chose \(hello.version?.description ?? "an unknown version")"
      throw Rejection(termination: Termination(.tlsProtocolBlocked, cause: cause), alert: .protocolVersion)
    }
    guard !hello.cipherSuite.usesRC4 else {
      throw Rejection(
        termination: Termination(.tlsCipherBlocked, cause: "the server chose RC4"), alert: .insufficientSecurity)
    }
  }

  private static func next(in bytes: Bytes, at offset: inout Int, _ gate: inout Gate) throws(Rejection) -> HelloReader
    .Finding?
  {
    do {
      let finding = try gate.reader.read(bytes, at: &offset)
      if finding != nil || gate.held.count <= holdLimit { return finding }
    } catch {}
    throw Rejection(
      termination: Termination(.tlsProtocolError, cause: "a TLS hello is malformed or too large"), alert: .decodeError)
  }

  private static func release(_ gate: inout Gate) -> [UInt8] {
    defer { gate.held = [] }
    return gate.held
  }
}
