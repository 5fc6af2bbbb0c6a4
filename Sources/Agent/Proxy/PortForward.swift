package import SallyportWire

/// A local port whose connections all go to one server.
package struct PortForward: Equatable, Sendable, CustomStringConvertible {
  package let port: UInt16
  package let server: Endpoint

  package init(port: UInt16, server: Endpoint) {
    self.port = port
    self.server = server
  }

  /// The form that `--forward` takes.
  package var description: String { "\(port)=\(server)" }
}
