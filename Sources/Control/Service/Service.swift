import SallyportProxy
import SallyportTransport
import SallyportWire

/// The endpoints behind one of the main loop's listeners. Each function is given the configuration that is in force.
protocol Service {
  /// The name in messages, as in "the admin listener".
  static var name: String { get }

  /// Returns the service's TLS profile, or nil for plain HTTP.
  static func tls(in profiles: ServiceTLS) -> TLSServerProfile?
  /// Whether an address may connect. This is checked before the connection counts against any limit.
  static func accepts(_ address: IPAddress, under snapshot: ConfigurationSnapshot) -> Bool
  static func serve(_ request: LocalRequest, from peer: ServicePeer, gateway: any RunningGateway)
    throws(LocalRequestError)
}

/// The client of a connection to a service.
struct ServicePeer {
  /// The socket's remote address, or the client's address from a load balancer's PROXY header.
  var address: IPAddress
  var session: TLSSession?
}
