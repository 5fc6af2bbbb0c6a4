import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// Checks the TLS handshake inside a tunnel from its hellos, and buffers each hello until it has been checked. It does
/// no I/O and decrypts nothing.
final class TunnelInspector {
  /// Why the tunnel must end.
  struct Rejection: Error, Equatable {
    let termination: Termination
    /// The alert for the client, or nil if the tunnel does not carry TLS.
    let alert: TLSAlert?
  }

  /// The most bytes to buffer, which is enough for the largest hello in the smallest records.
  private static let bufferLimit = 8 * HelloReader.sizeLimit

  /// The state of one direction.
  private struct Direction {
    var reader: HelloReader
    var buffered: [UInt8] = []
    /// Whether the inspection is over, so that all further bytes pass.
    var isDone = false
  }

  private(set) var serverHello: ServerHello?

  /// The name that the ClientHello asks for, if that is not the target.
  private(set) var differingServerName: Host?
  /// Whether a side has started with something other than TLS.
  private(set) var hasSeenPlaintext = false
  private var permit: Permit
  private var blocked: BlockedProtocols
  private var client = Direction(reader: HelloReader(from: .client))
  private var server = Direction(reader: HelloReader(from: .server))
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
    !(sender == .client ? client : server).isDone
  }

  /// Takes the next bytes of a sender that is being watched, and returns those that may pass now.
  func inspect(_ bytes: Bytes, from sender: HelloReader.Sender) throws(Rejection) -> [UInt8] {
    try sender == .client ? inspectClient(bytes) : inspectServer(bytes)
  }

  /// Returns what is still buffered when its sender ends. Half a hello completes no handshake, and may be another
  /// protocol's data.
  func remainder(from sender: HelloReader.Sender) -> [UInt8] {
    if requiresTLS { return [] }
    return sender == .client ? Self.release(&client) : Self.release(&server)
  }

  /// Inspects the client's bytes. That goes on until the server's last hello, since a retry brings a second
  /// ClientHello.
  private func inspectClient(_ bytes: Bytes) throws(Rejection) -> [UInt8] {
    client.buffered.append(bytes)
    if hasClientHello, server.isDone { client.isDone = true }
    var offset = 0
    while !client.isDone, let event = try Self.next(in: bytes, at: &offset, &client) {
      if event == .otherProtocol {
        try refuseIfTLSIsRequired("client")
        client.isDone = true
      }
      guard case .clientHello(let hello) = event else { continue }
      hasClientHello = true
      try check(hello)
    }
    let mustBuffer = client.reader.isInsideHello || (requiresTLS && !hasClientHello)
    return client.isDone || !mustBuffer ? Self.release(&client) : []
  }

  private func inspectServer(_ bytes: Bytes) throws(Rejection) -> [UInt8] {
    server.buffered.append(bytes)
    var offset = 0
    var hasChecked = false
    while !server.isDone, let event = try Self.next(in: bytes, at: &offset, &server) {
      if event == .otherProtocol { try refuseIfTLSIsRequired("server") }
      server.isDone = true
      hasChecked = true
      guard case .serverHello(let hello) = event else { continue }
      serverHello = hello
      try check(hello)
      server.isDone = !hello.isRetryRequest
    }
    // Unless TLS is expected, what merely looks like its other records may be another protocol's greeting.
    let mayPass = hasChecked || !(hasClientHello || requiresTLS || server.reader.hasSeenWarning)
    return server.isDone || (mayPass && !server.reader.isInsideHello) ? Self.release(&server) : []
  }

  private var requiresTLS: Bool { permit.rule.tlsMode.forbidsPlaintext }

  private func refuseIfTLSIsRequired(_ side: String) throws(Rejection) {
    hasSeenPlaintext = true
    guard requiresTLS else { return }
    throw Rejection(
      termination: Termination(.plaintextRefused, cause: "the \(side) did not start with TLS"), alert: nil)
  }

  private func check(_ hello: ClientHello) throws(Rejection) {
    guard let name = hello.serverName else { return }
    let host = Host(name)
    guard let host, host == permit.target.host || permit.allows(serverName: host) else {
      let cause = "the ClientHello asks for \(host?.description ?? "a malformed name")"
      throw Rejection(termination: Termination(.sniMismatch, cause: cause), alert: .accessDenied)
    }
    if host != permit.target.host { differingServerName = host }
  }

  private func check(_ hello: ServerHello) throws(Rejection) {
    guard let version = hello.version, !blocked.versions.contains(version) else {
      let cause = "the server chose \(hello.version?.description ?? "an unknown version")"
      throw Rejection(termination: Termination(.tlsProtocolBlocked, cause: cause), alert: .protocolVersion)
    }
    guard !hello.cipherSuite.usesRC4 else {
      throw Rejection(
        termination: Termination(.tlsCipherBlocked, cause: "the server chose RC4"), alert: .insufficientSecurity)
    }
  }

  private static func next(in bytes: Bytes, at offset: inout Int, _ direction: inout Direction)
    throws(Rejection) -> HelloReader.Event?
  {
    do {
      let event = try direction.reader.read(bytes, at: &offset)
      if event != nil || direction.buffered.count <= bufferLimit { return event }
    } catch {}
    throw Rejection(
      termination: Termination(.tlsProtocolError, cause: "a TLS hello is malformed or too large"), alert: .decodeError)
  }

  private static func release(_ direction: inout Direction) -> [UInt8] {
    defer { direction.buffered = [] }
    return direction.buffered
  }
}
