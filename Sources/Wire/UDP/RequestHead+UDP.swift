extension RequestHead {
  /// The URI template by which a client names the server of a UDP flow. It is the default one of RFC 9298 §3.
  package static let udpTemplate = udpPathPrefix + "{target_host}/{target_port}/"

  private static let udpPathPrefix = "/.well-known/masque/udp/"
  /// The length of a path in which every byte of the longest host and port is escaped.
  private static let longestUDPPath = 1024

  /// The server that the path names according to `udpTemplate`, or nil if it names none.
  package var udpTarget: Endpoint? {
    guard path.count <= Self.longestUDPPath else { return nil }
    let text = Array(path)
    guard text.starts(with: Self.udpPathPrefix.utf8) else { return nil }
    let segments = text.dropFirst(Self.udpPathPrefix.utf8.count)
      .split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false).map(\.percentDecoded)
    guard segments.count == 3, segments[2].isEmpty else { return nil }
    let hostText = segments[0]
    let portText = segments[1]
    guard let host = Host(hostText.span), let port = portText.span.decimalValue.flatMap(UInt16.init(exactly:)),
      port != 0
    else { return nil }
    return Endpoint(host, port: port)
  }
}
