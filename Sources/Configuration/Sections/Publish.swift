import SallyportPolicy
import SallyportWire

extension Publication {
  /// Reads the `publish` of an entry of `servers`, which is a switch or has `origins`. Returns nil if it is off.
  init?(setting: Setting, host: HostPattern, ports: [ClosedRange<UInt16>], tlsMode: Rule.TLSMode) throws(Diagnostic) {
    var origins: [Origin] = []
    if case .mapping = setting.content {
      origins = try setting.section(keys: ["origins"]).optional("origins").items.map { item throws(Diagnostic) in
        try item.httpsOrigin()
      }
    } else if try !setting.flag() {
      return nil
    }

    switch host {
    case .exact(.name), .below: break
    case .exact(.address), .range, .any:
      throw setting.diagnostic(
        "a browser tells the gateway only the name that it wants", fix: "give the entry a name or *.DOMAIN as its host")
    }
    let securePort = Scheme.https.defaultPort
    let onlyPort = ports.count == 1 && ports[0].count == 1 ? ports[0].lowerBound : nil
    guard let port = ports.contains(where: { $0.contains(securePort) }) ? securePort : onlyPort else {
      throw setting.diagnostic(
        "the entry has several ports, and 443 is not among them", fix: "give the published port an entry of its own")
    }
    guard port != Scheme.http.defaultPort || tlsMode == .offload else {
      throw setting.diagnostic(
        "visitors' requests would go to port 80 over TLS",
        fix: "list port 443, or add `tls: offload` if they may reach the server as plaintext")
    }
    self.init(port: port, origins: Set(origins))
  }
}
