import SallyportPolicy
import SallyportWire

extension Setting {
  func address() throws(Diagnostic) -> IPAddress {
    guard case .address(let address) = Host(try text()) else {
      throw invalid("an IP address", fix: "write one like 10.1.0.9 or fd00::9")
    }
    return address
  }

  func socketAddress(defaultPort: UInt16? = nil) throws(Diagnostic) -> SocketAddress {
    let text = try text()
    if let defaultPort, let address = IPAddress(text) { return SocketAddress(address, port: defaultPort) }
    guard let endpoint = Endpoint(text, defaultPort: defaultPort), case .address(let address) = endpoint.host else {
      let port = defaultPort ?? 8443
      throw invalid("an IP address and a port", fix: #"write it like 127.0.0.1:\#(port) or "[::1]:\#(port)""#)
    }
    return SocketAddress(address, port: endpoint.port)
  }

  func portRange() throws(Diagnostic) -> ClosedRange<UInt16> {
    let text = try text()
    let bounds = text.utf8.split(separator: UInt8(ascii: "-"), maxSplits: 1, omittingEmptySubsequences: false)
      .map { UInt16(Substring($0).trimmed) }
    guard let first = bounds[0], let last = bounds[bounds.count - 1], first > 0, first <= last else {
      throw invalid("a port from 1 to 65535, or a rising range of them", fix: "write a list like [443, 8000-8099]")
    }
    return first...last
  }

  func addressRange() throws(Diagnostic) -> IPRange {
    let text = try text()
    guard let range = IPRange(text) else {
      throw hostBitsDiagnostic(in: text) ?? invalid("an address or a CIDR range", fix: "write it like 10.1.0.0/16")
    }
    return range
  }

  func hostPattern() throws(Diagnostic) -> HostPattern {
    let text = try text()
    guard let pattern = HostPattern(text) else {
      throw hostBitsDiagnostic(in: text) ?? invalid("a host", fix: Self.advice(forHost: text))
    }
    return pattern
  }

  /// Returns advice for the likely reason why `text` is not a host.
  private static func advice(forHost text: String) -> String {
    let unstarred = text.hasPrefix("*.") ? String(text.dropFirst(2)) : text
    if !text.allSatisfy(\.isASCII) { return "write an international name in its xn-- form" }
    if text.contains("://") { return "leave out the scheme and the path" }
    if Endpoint(unstarred) != nil { return "leave out the port; a server's ports go under `ports`" }
    if text.hasPrefix("."), case .name(let suffix) = Host(String(text.dropFirst())) {
      return "write \"*.\(suffix)\" for the names below it, and \(suffix) for the name itself"
    }
    if unstarred.contains("*") { return #"a wildcard stands only at the start, as in "*.corp.example""# }
    if text.contains(where: { $0 == "," || $0 == " " }) { return "give each host an entry of its own, without spaces" }
    return #"write a name, "*.suffix", an address, a CIDR range or "*""#
  }

  private func hostBitsDiagnostic(in text: String) -> Diagnostic? {
    let parts = text.split(separator: "/").map(String.init)
    guard parts.count == 2, let address = IPAddress(parts[0]),
      let sameLength = IPRange("\(parts[0].contains(":") ? "::" : "0.0.0.0")/\(parts[1])")
    else { return nil }
    let range = IPRange(around: address, prefixLength: sameLength.prefixLength)
    guard range.first != address else { return nil }
    return diagnostic(
      "\(text.excerpt) has bits set beyond its prefix", fix: "write \(range) for the range, or \(address) for the host")
  }
}
