import Foundation
public import FoundationNetworking
public import SallyportClient
import Synchronization

/// Sends the data and upload tasks of a `URLSession` through a `Session`. Other tasks fail, so that none goes around
/// the gateway.
///
///     GatewayURLProtocol.session = session
///     configuration.protocolClasses = [GatewayURLProtocol.self]
public final class GatewayURLProtocol: URLProtocol {
  private static let shared: Mutex<Session?> = Mutex(nil)

  /// The session that carries the tasks. While it is nil, tasks fail.
  public static var session: Session? {
    get { shared.withLock { $0 } }
    set { shared.withLock { $0 = newValue } }
  }

  private var forwarder: ResponseForwarder?

  /// Sends `URLSession.shared` through the gateway too. `URLProtocol.registerClass` is not enough, since Foundation asks
  /// its own protocols first.
  /// - Throws: `URLError` with the code `unknown` if the shared session has been used already, which fixes its protocols.
  public static func takeOverSharedSession() throws {
    let builtIn = URLSessionConfiguration.default.protocolClasses ?? []
    for other in builtIn { URLProtocol.unregisterClass(other) }
    for each in [self] + builtIn { _ = URLProtocol.registerClass(each) }
    let asked = URLSession.shared.configuration.protocolClasses ?? []
    guard let first = asked.first(where: { each in each == self || builtIn.contains { $0 == each } }), first == self
    else { throw URLError(.unknown, "URLSession.shared was used before, and goes around the gateway") }
  }

  /// Takes every request except those for `file:` and `data:` URLs, which use no network.
  public override class func canInit(with request: URLRequest) -> Bool {
    !["file", "data"].contains(request.url?.scheme?.lowercased())
  }

  /// Returns the request unchanged.
  public override class func canonicalRequest(for request: URLRequest) -> URLRequest { request }

  /// Starts the task. Foundation also calls this to resume a task, which must not send its request again.
  public override func startLoading() {
    if let forwarder { return forwarder.sessionTask.resume() }
    do {
      guard let session = Self.session else { throw URLError(.notConnectedToInternet, "no Session has been set") }
      guard let task, task is URLSessionDataTask else {
        // Foundation takes a download's file, and a WebSocket's messages, only from its own protocols.
        throw URLError(.unsupportedURL, "a URLProtocol can't carry this kind of task; use the Session itself")
      }
      let internals = try TaskInternals(of: task)
      let sessionTask = session.task(with: try Request(request, of: task, internals))
      forwarder = ResponseForwarder(sessionTask, to: self, internals)
    } catch {
      client?.urlProtocol(self, didFailWithError: error)
    }
  }

  /// Cancels the task. Foundation also calls this to suspend a task.
  public override func stopLoading() {
    if task?.state == .canceling { forwarder.take()?.sessionTask.cancel() } else { forwarder?.sessionTask.suspend() }
  }
}
