import FoundationEssentials
import Glibc
import SallyportClient
import SallyportTransport
import Synchronization

typealias Commands = [String: @Sendable (_ arguments: JSON, _ driver: Driver) async throws -> JSON]

/// Runs calls, and keeps the objects that they make under numbers.
final class Driver: Sendable {
  private let commands: Commands
  private let serial: Atomic<Int> = Atomic(0)
  private let calls: Locked<[Int: Task<Void, Never>]> = Locked([:])
  private let objects: Locked<[Int: any Sendable]> = Locked([:])
  private let output: Locked<Void> = Locked(())

  init(areas: [Commands]) {
    commands = Dictionary(uniqueKeysWithValues: areas.joined().map { ($0.key, $0.value) })
  }

  func start(_ call: JSON) {
    let id = call.id.int ?? 0
    calls.withLock {
      $0[id] = Task {
        do {
          guard let command = try commands[call.do.text] else {
            throw DriverUsageError("no command is named \(call.do)")
          }
          write(["id": id, "result": try await command(call, self)])
        } catch {
          write(["id": id, "error": Self.describe(error)])
        }
        calls.withLock { $0[id] = nil }
      }
    }
  }

  func cancel(call id: Int) {
    calls.withLock { $0[id] }?.cancel()
  }

  /// Keeps an object, and returns the number by which later calls name the object.
  func keep(_ object: some Sendable) -> JSON {
    let number = serial.add(1, ordering: .relaxed).newValue
    objects.withLock { $0[number] = object }
    return number.json
  }

  func object<Object>(_ number: JSON, as _: Object.Type = Object.self) throws -> Object {
    guard let object = objects.withLock({ $0[number.int ?? 0] }) as? Object else {
      throw DriverUsageError("\(number) is no \(Object.self)")
    }
    return object
  }

  func release(_ number: JSON) {
    _ = objects.withLock { $0.removeValue(forKey: number.int ?? 0) }
  }

  func emit(_ event: String, _ value: JSON) {
    write(["event": event, "value": value])
  }

  /// Emits an event and waits for the test's reply to it. This is how a test plays one of the app's handlers.
  func ask(_ event: String, _ value: JSON) async throws -> JSON {
    let (replies, continuation) = AsyncStream<JSON>.makeStream()
    let question = keep(continuation)
    defer { release(question) }
    write(["event": event, "value": value, "question": question])
    for await reply in replies { return reply }
    throw CancellationError()
  }

  private func write(_ message: JSON) {
    let line = "\(message)\n"
    // A pipe that blocks takes all of it.
    _ = output.withLock { _ in Glibc.write(STDOUT_FILENO, line, line.utf8.count) }
  }

  private static func describe(_ error: any Error) -> JSON {
    guard let error = error as? ClientError else { return ["code": "\(type(of: error))", "description": "\(error)"] }
    return [
      "code": error.code.rawValue, "description": error.description, "gatewayID": error.gatewayID,
      "gatewayStatus": error.gatewayStatus,
    ]
  }
}

/// An error in the test's call, as opposed to one from the library.
struct DriverUsageError: Error, CustomStringConvertible {
  let description: String

  init(_ description: String) {
    self.description = description
  }
}
