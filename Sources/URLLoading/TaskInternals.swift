import Foundation
import FoundationNetworking

/// What a protocol needs to know of its task, and Foundation on Linux tells only its own. It is read by reflection, on
/// the task's queue.
struct TaskInternals {
  let session: URLSession
  /// Foundation's callbacks use state that belongs to this queue.
  let queue: DispatchQueue
  /// Whether the body goes to a delegate, and not to a completion handler.
  let takesChunks: Bool
  /// `DispatchData`, a file's `URL` or an `InputStream`. An upload task's request doesn't have it.
  let body: Any?
  /// For an upload whose stream the delegate makes.
  let asksForBody: Bool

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
  }
}

private func member(_ name: String, of object: Any) -> Any? {
  sequence(first: Mirror(reflecting: object), next: \.superclassMirror).lazy.compactMap { $0.descendant(name) }.first
}

/// What an optional, or the case of another enum, holds.
private func payload(of value: Any) -> Any? {
  Mirror(reflecting: value).children.first?.value
}
