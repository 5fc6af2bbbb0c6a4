import Foundation
import FoundationNetworking

/// The details of a task that a `URLProtocol` needs, and that Foundation on Linux gives only to its own. They are read
/// by reflection, on the task's queue.
struct TaskInternals {
  let session: URLSession
  /// The queue that owns the state which Foundation's callbacks use.
  let queue: DispatchQueue
  /// Whether the body goes to a delegate, and not to a completion handler.
  let takesChunks: Bool
  /// The body, as `DispatchData`, a file's `URL` or an `InputStream`. An upload task's request doesn't have it.
  let body: Any?
  /// Whether the task is an upload whose stream the delegate makes.
  let asksForBody: Bool
  /// The task's `priority`, whose getter waits for the queue and so can't be called on it.
  let priority: Float

  init(of task: URLSessionTask) throws {
    guard let session = member("session", of: task) as? URLSession,
      let queue = member("workQueue", of: task) as? DispatchQueue, let knownBody = member("knownBody", of: task),
      let behaviours = member("taskRegistry", of: session).flatMap({ member("behaviours", of: $0) }) as? [Int: Any],
      let behaviour = behaviours[task.taskIdentifier]
    else { throw URLError(.unknown, "the adapter does not know this version of Foundation") }
    self.session = session
    self.queue = queue
    takesChunks = payload(of: behaviour) == nil
    body = payload(of: knownBody).flatMap(payload(of:))
    asksForBody = payload(of: knownBody) == nil
    priority = member("_priority", of: task) as? Float ?? URLSessionTask.defaultPriority
  }
}

private func member(_ name: String, of object: Any) -> Any? {
  sequence(first: Mirror(reflecting: object), next: \.superclassMirror).lazy.compactMap { $0.descendant(name) }.first
}

/// Returns the value inside an optional, or inside the case of another enum.
private func payload(of value: Any) -> Any? {
  Mirror(reflecting: value).children.first?.value
}
