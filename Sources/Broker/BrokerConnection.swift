import FoundationEssentials
import Glibc
package import SallyportCrypto
import SallyportTransport

/// A connection between two processes of one user. It carries messages and the bytes of files, at first in the clear, and
/// after `startTLS` encrypted.
///
/// One task at a time may use it. The calls that aren't async block, and belong inside `perform`.
package final class BrokerConnection: @unchecked Sendable {
  /// The socket, with the time by which one message, one piece of a file or the handshake must be through.
  private struct Transfer: PeerTLS.Carrier {
    let socket: UnixSocket
    let deadline: ContinuousClock.Instant

    func send(_ bytes: UnsafeRawBufferPointer) throws { try socket.send(bytes, until: deadline) }

    func receive(into space: UnsafeMutableRawBufferPointer) throws -> Int {
      try socket.receive(into: space, until: deadline)
    }
  }

  /// The longest timeout. A longer one could overflow the clock.
  private static let longestTimeout = Duration.seconds(365 * 86400)

  package let peer: PeerProcess
  /// How long one message, one piece of a file or the handshake may take.
  package var timeout: Duration
  private let socket: UnixSocket
  private var tls: PeerTLS?

  /// Throws unless the kernel says that the other process is this user's. Root's is refused like any other.
  init(_ socket: UnixSocket, timeout: Duration) throws(BrokerError) {
    guard let peer = socket.peer, peer.user == geteuid() else { throw .foreignUser }
    self.peer = peer
    self.socket = socket
    self.timeout = timeout
  }

  /// Ends the connection, and any call that is waiting on it. What has been sent still arrives.
  package func close() {
    socket.shutDown()
  }

  /// Runs work that blocks on a thread of its own, since a transfer may take long. Cancelling the task closes the connection.
  package func perform<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
    let outcome = Locked<Result<Value, any Error>>(.failure(CancellationError()))
    await withTaskCancellationHandler {
      await withCheckedContinuation { continuation in
        do throws(SystemError) {
          try startThread {
            let result = Result(catching: work)
            outcome.withLock { $0 = result }
            continuation.resume()
          }
        } catch {
          outcome.withLock { $0 = .failure(BrokerError.unusable("cannot start a thread: \(error)")) }
          continuation.resume()
        }
      }
    } onCancel: {
      close()
    }
    let result = outcome.withLock { $0 }
    if case .failure = result { try Task.checkCancellation() }
    return try result.get()
  }

  /// Runs `work`, and cancels it if the other app goes away first.
  package func whileOpen<Value: Sendable>(_ work: @escaping @Sendable () async throws -> Value) async throws -> Value {
    let task = Task(operation: work)
    try? startThread { [socket] in
      socket.waitUntilClosed()
      task.cancel()
    }
    return try await task.value
  }

  // MARK: Messages

  package func send(_ message: some BrokerMessage) async throws {
    try await perform { try self.write(message) }
  }

  package func receive<Message: BrokerMessage>(_ type: Message.Type) async throws -> Message {
    try await perform { try self.read(type) }
  }

  /// Sends a request, and returns the value of its reply. A refusal is thrown.
  package func ask<Value: BrokerMessage>(_ request: some BrokerMessage, for _: Value.Type) async throws -> Value {
    try await perform {
      try self.sending { try self.write(request) }
      return try self.read(BrokerReply<Value>.self).get()
    }
  }

  /// Runs `body`, which sends. If the other app has closed the connection with a refusal, that is thrown.
  package func sending(_ body: () throws -> Void) throws {
    do { try body() } catch BrokerError.closed {
      _ = try read(BrokerReply<Acknowledgement>.self).get()
      throw BrokerError.closed
    }
  }

  package func write(_ message: some BrokerMessage) throws {
    try BrokerFrame.encode(message).withUnsafeBytes { try write(bytes: $0) }
  }

  package func read<Message: BrokerMessage>(_ type: Message.Type) throws -> Message {
    let transfer = beginTransfer()
    return try BrokerFrame.decode(type) { try fill($0, in: transfer) }
  }

  // MARK: Bytes

  /// Does the TLS handshake, and returns the other app's certificate for the caller to judge.
  package func startTLS(presenting credential: CertifiedKey, isServer: Bool) throws -> Certificate {
    let tls = try PeerTLS(presenting: credential, isServer: isServer)
    self.tls = tls
    return try tls.handshake(over: beginTransfer())
  }

  package func write(bytes: UnsafeRawBufferPointer) throws {
    let transfer = beginTransfer()
    try tls?.write(bytes, over: transfer) ?? transfer.send(bytes)
  }

  /// Reads exactly as many bytes as `space` holds.
  package func read(into space: UnsafeMutableRawBufferPointer) throws {
    try fill(space, in: beginTransfer())
  }

  private func fill(_ space: UnsafeMutableRawBufferPointer, in transfer: Transfer) throws {
    var rest = space
    while !rest.isEmpty {
      let count = try tls?.read(into: rest, over: transfer) ?? transfer.receive(into: rest)
      rest = UnsafeMutableRawBufferPointer(rebasing: rest.dropFirst(count))
    }
  }

  private func beginTransfer() -> Transfer {
    Transfer(socket: socket, deadline: .now + min(max(.zero, timeout), Self.longestTimeout))
  }
}
