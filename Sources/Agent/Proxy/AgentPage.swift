import SallyportTransport
import SallyportWire

/// A document that the agent serves itself, to its own user.
package struct AgentPage: Sendable {
  private let type: String
  private let text: String

  package init(type: String, text: String) {
    self.type = type
    self.text = text
  }

  func send(on stream: any IncomingStream) {
    var head = ResponseHead(status: 200)
    head.fields.append("Cache-Control", "no-store")
    stream.sendResponse(head, to: .get, type: type, body: text.utf8Span.span)
  }
}

extension RequestHead {
  /// The path of a GET that is meant for the agent itself. `Host` must name loopback, or else a web page could read the
  /// answer by pointing its own name there.
  var pagePath: String? {
    guard method == .get, scheme == nil, let host = Endpoint(authority, defaultPort: 80)?.host else { return nil }
    switch host {
    case .name(let name): return name == "localhost" ? String(path) : nil
    case .address(let address): return address.scope == .loopback ? String(path) : nil
    }
  }
}
