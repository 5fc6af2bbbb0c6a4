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

  /// While it is nil, tasks fail.
  public static var session: Session? {
    get { shared.withLock { $0 } }
    set { shared.withLock { $0 = newValue } }
  }

  private var relay: Relay?

  /// Sends `URLSession.shared` through the gateway too. It throws if that has been used already, which settles its
  /// protocols. `URLProtocol.registerClass` is not enough, since Foundation asks its own protocols first.
  public static func takeOverSharedSession() throws {
    let builtIn = URLSessionConfiguration.default.protocolClasses ?? []
    for other in builtIn { URLProtocol.unregisterClass(other) }
    for each in [self] + builtIn { _ = URLProtocol.registerClass(each) }
    let asked = URLSession.shared.configuration.protocolClasses ?? []
    guard let first = asked.first(where: { each in each == self || builtIn.contains { $0 == each } }), first == self
    else { throw URLError(.unknown, "URLSession.shared was used before, and goes around the gateway") }
  }

  public override class func canInit(with request: URLRequest) -> Bool {
    !["file", "data"].contains(request.url?.scheme?.lowercased())
  }

  public override class func canonicalRequest(for request: URLRequest) -> URLRequest { request }

  /// Foundation also calls this to resume a task, which must not send its request again.
  public override func startLoading() {
    if let relay { return relay.load.resume() }
    do {
      guard let session = Self.session else { throw URLError(.notConnectedToInternet, "no Session has been set") }
      guard let task, task is URLSessionDataTask else {
        // Foundation takes a download's file, and a WebSocket's messages, only from its own protocols.
        throw URLError(.unsupportedURL, "a URLProtocol can't carry this kind of task; use the Session itself")
      }
      let internals = try TaskInternals(of: task)
      let load = session.task(with: try Request(request, of: task, internals))
      relay = Relay(load, to: self, internals)
    } catch {
      client?.urlProtocol(self, didFailWithError: error)
    }
  }

  /// Foundation also calls this to suspend a task.
  public override func stopLoading() {
    if task?.state == .canceling { relay.take()?.load.cancel() } else { relay?.load.suspend() }
  }
}
