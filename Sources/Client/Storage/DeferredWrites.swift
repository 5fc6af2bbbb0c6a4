import Dispatch
import Glibc
import SallyportSecureStore
import SallyportTransport
import SallyportWire

/// Writes to a store that wait a little, so that many changes share one. Those that are still due run before a device
/// locks, and when the program exits.
package enum DeferredWrites {
  private struct Entry {
    let store: SecureStore
    let write: @Sendable () -> Void
  }

  private static let due = Locked(SlotTable<Entry>())
  /// Registers `finishAll` to run at exit. It is first read after a store has been used, so that the handler runs before
  /// the one with which OpenSSL shuts down.
  private static let exitHandler: Int32 = atexit { DeferredWrites.finishAll() }

  /// Runs `write` shortly, where it may block. It may be run twice, also at the same time, and must return only once
  /// all the changes before it have been written. The delay is the system's time, since it affects only what other
  /// processes see.
  static func schedule(
    in store: SecureStore, after delay: DispatchTimeInterval = .milliseconds(250),
    _ write: @escaping @Sendable () -> Void
  ) {
    _ = exitHandler
    let slot = due.withLock { $0.insert(Entry(store: store, write: write)) }
    DispatchQueue.global().asyncAfter(deadline: .now() + delay) {
      write()
      _ = due.withLock { $0.remove(at: slot) }
    }
  }

  /// Runs all the writes that are due, for a program that is about to end. It blocks.
  package static func finishAll() {
    for entry in due.withLock({ $0.members }) { entry.write() }
  }

  /// Runs the writes that are due in a store. It waits for a second at most, so that a busy store can't hold a lock up.
  @NetworkActor static func finish(beforeLocking store: SecureStore) async {
    let entries = due.withLock { $0.members.filter { $0.store === store } }
    guard !entries.isEmpty else { return }
    let written = Promise<Void>()
    Task { written.complete(await Result { try await blocking { for entry in entries { entry.write() } } }) }
    try? await withTimeout(.seconds(1), throwing: .cancelled) { try await written.value() }
  }
}
