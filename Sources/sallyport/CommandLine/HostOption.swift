import SallyportConfiguration
import SallyportControl
import SallyportCrypto
import SallyportWire

extension Option {
  /// The option of the commands that print where devices find the gateway.
  static let gatewayHost = Option(
    flag: "--host", valueName: "NAME[:PORT]",
    help: "What devices dial (default: public_url, or else the first name in tls.certificate)")
}

extension Arguments {
  /// Returns what devices dial: the value of `--host`, or else `publicURL`, or else a name in the gateway's certificate.
  func gatewayEndpoint(publicURL: Origin?, certificate: Certificate?, listen: SocketAddress)
    throws(CommandFailure) -> Endpoint
  {
    let port = publicURL?.server.port ?? listen.port
    if let text = value(of: .gatewayHost) {
      guard let gateway = Host(text).map({ Endpoint($0, port: port) }) ?? Endpoint(text) else {
        throw usageError("\(text.quoted) is not a name or an address, with or without a port")
      }
      return gateway
    }
    guard let host = publicURL?.server.host ?? certificate?.preferredHost else {
      throw usageError(
        certificate == nil
          ? "the gateway's certificate was left unread; give the gateway's name with --host"
          : "tls.certificate has no alternative name but wildcards; give the gateway's with --host")
    }
    if !host.servesOtherMachines {
      Terminal.note("warning: \(host) works only on this machine; give the name that devices dial with --host")
    }
    return Endpoint(host, port: port)
  }
}
