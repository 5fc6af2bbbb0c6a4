import Dispatch
import SallyportClient
import SallyportConfiguration
import SallyportTransport

/// Wraps async code as a command. The main thread waits for it.
func asyncCommand(_ body: @escaping @Sendable (Arguments) async throws(CommandFailure) -> Void)
  -> @Sendable (Arguments) throws(CommandFailure) -> Void
{
  { arguments throws(CommandFailure) in
    try runAndWait { () throws(CommandFailure) in try await body(arguments) }
  }
}

/// Runs async code, and blocks the main thread until it has ended.
func runAndWait(_ body: @escaping @Sendable () async throws(CommandFailure) -> Void) throws(CommandFailure) {
  let done = DispatchSemaphore(value: 0)
  let failure = Locked<CommandFailure?>(nil)
  Task {
    do throws(CommandFailure) { try await body() } catch { failure.withLock { $0 = error } }
    done.signal()
  }
  done.wait()
  if let failure = failure.withLock({ $0 }) { throw failure }
}

/// Turns what the library throws into a command's failure.
func mapFailure<Value>(_ body: () async throws -> Value) async throws(CommandFailure) -> Value {
  do { return try await body() } catch { throw CommandFailure(error) }
}

extension CommandFailure {
  init(_ error: any Error, about subject: String? = nil) {
    let text =
      (error as? ClientError).map {
        "\($0.descriptionForCommands) (\($0.code.rawValue)\($0.gatewayID.map { ", id \($0)" } ?? ""))"
      }
      ?? "\(error)"
    self = error as? CommandFailure ?? .failed(((subject.map { "\($0): " } ?? "") + text).printable)
  }
}
