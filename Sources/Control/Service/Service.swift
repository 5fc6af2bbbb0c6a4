import SallyportProxy
import SallyportTransport
import SallyportWire

/// What one of the main loop's listeners offers. Each question is put to the snapshot of the moment.
protocol Service {
  /// As in "the admin listener".
  static var name: String { get }

  /// Nil for plain HTTP.
  static func tls(in profiles: ServiceTLS) -> TLSServerProfile?
  /// Asked before a connection takes a place.
  static func accepts(_ address: IPAddress, under snapshot: ConfigurationSnapshot) -> Bool
  static func serve(_ call: LocalRequest, from peer: ServicePeer, gateway: any RunningGateway) throws(LocalRequestError)
}

/// Who is at the other end of a connection to a service.
struct ServicePeer {
  /// The socket's, or that of the client whom a load balancer names.
  var address: IPAddress
  var session: TLSSession?
}
