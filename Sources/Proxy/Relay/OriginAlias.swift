import SallyportWire

/// The origin by which a client knows a server, where that is not the server's own: a visitor uses the gateway's port,
/// and under `tls: offload` the scheme differs.
///
/// The headers that name an origin are translated, so that the server's checks of them hold and its redirects to itself
/// work. Bodies are left as they are.
final class OriginAlias {
  let client: Origin
  private let server: Origin
  private let clientText: [UInt8]
  private let serverText: [UInt8]

  /// Returns nil if the two are the same.
  init?(client: Origin, server: Origin) {
    guard client != server else { return nil }
    self.client = client
    self.server = server
    clientText = Array(client.description.utf8)
    serverText = Array(server.description.utf8)
  }

  /// Puts the server's origin into `Origin`, `Referer` and WebDAV's `Destination`, where they have the canonical form.
  func translate(_ request: inout RequestHead) {
    let clientText = clientText
    for position in request.fields.all.indices {
      let field = request.fields.all[position]
      guard field.kind == .origin || request.fields[field.name].isAny(of: "referer", "destination") else { continue }
      let value = Array(request.fields[field.value])
      let rest = value.dropFirst(clientText.count)
      guard value.starts(with: clientText), rest.isEmpty || rest.first == UInt8(ascii: "/") else { continue }
      let translated = serverText + rest
      request.fields.setValue(at: position, to: translated.span)
    }
  }

  /// Puts the client's origin into a `Location` or `Content-Location` that names the server.
  func translate(_ response: inout ResponseHead) {
    for position in response.fields.all.indices {
      let field = response.fields.all[position]
      guard response.fields[field.name].isAny(of: "location", "content-location"),
        let rest = rest(ofServersURL: Array(response.fields[field.value]))
      else { continue }
      let translated = clientText + rest
      response.fields.setValue(at: position, to: translated.span)
    }
  }

  /// Returns what follows the authority of a URL, or nil if the URL is not the server's.
  private func rest(ofServersURL url: [UInt8]) -> ArraySlice<UInt8>? {
    let starts = ["\(server.scheme.rawValue)://", "//"].map(\.utf8)
    guard let start = starts.first(where: url.lazy.map(\.lowercased).starts(with:)) else { return nil }
    let authority = url.dropFirst(start.count).prefix { !"/?#".utf8.contains($0) }
    let named = Endpoint(String(decoding: authority, as: UTF8.self), defaultPort: server.scheme.defaultPort)
    return named == server.server ? url[authority.endIndex...] : nil
  }
}

extension Span where Element == UInt8 {
  @inline(__always) fileprivate func isAny(of lowercase: StaticString, _ other: StaticString) -> Bool {
    equals(ignoringCase: lowercase) || equals(ignoringCase: other)
  }
}
