import SallyportWire

extension RequestHead {
  /// A longer path is cut, which bounds log lines and the recent records.
  private static let loggedPathLimit: Int = 4096

  /// For a request with a valid target, which rules out credentials in the authority. A tunnel's is `host:port`.
  func loggedURL(includingQuery: Bool) -> String {
    let prefix = scheme == nil ? "" : scheme == .http ? "http://" : "https://"
    let pathEnd = includingQuery ? nil : path.firstIndex(of: UInt8(ascii: "?"))
    let pathLength = path.equals("*") ? 0 : min(pathEnd ?? path.count, Self.loggedPathLimit)
    return String(unsafeUninitializedCapacity: prefix.utf8.count + authority.count + pathLength) { text in
      var length = text.initialize(fromContentsOf: prefix.utf8)
      length = authority.withUnsafeBufferPointer { text[length...].initialize(fromContentsOf: $0) }
      return path.extracting(first: pathLength).withUnsafeBufferPointer {
        text[length...].initialize(fromContentsOf: $0)
      }
    }
  }
}
