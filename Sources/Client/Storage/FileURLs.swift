public import FoundationEssentials

// The calls that take a file URL. Only the app names files: a request for a `file:` URL, or a redirect to one, fails.
// An overload of an older call is disfavoured, so that code which names that call without arguments still compiles.

extension FileLocation {
  /// Makes the location of a file URL.
  /// - Throws: A `ClientError` with `badRequest` if the URL is not that of a file on this machine.
  public init(fileURL: URL) throws(ClientError) {
    self = .path(try fileURL.localPath())
  }
}

extension Trust {
  /// Reads the CAs from the file at a file URL, which may be PEM, DER or PKCS #7.
  /// - Throws: A `ClientError` with `badRequest` if the URL is not that of a file on this machine, and otherwise what
  ///   `init(contentsOfFile:includesSystem:)` throws.
  public init(contentsOf fileURL: URL, includesSystem: Bool = false) throws {
    try self.init(contentsOfFile: fileURL.localPath(), includesSystem: includesSystem)
  }
}

extension Session {
  /// Sends a request with a file as its body. A request that would be a GET becomes a POST.
  /// - Throws: A `ClientError`: `badRequest` if `fileURL` is not a file URL, `localError` if the file can't be read, or
  ///   as from `data(for:)`.
  public func upload(for request: Request, fromFile fileURL: URL) async throws -> (Data, Response) {
    try await upload(for: request, from: .file(FileLocation(fileURL: fileURL)))
  }

  /// Saves the body at `url` in the file at a file URL.
  /// - Throws: A `ClientError`: `badRequest` if `fileURL` is not a file URL, or as from `SessionTask.download(to:)`.
  @discardableResult public func download(from url: URL, to fileURL: URL) async throws -> Response {
    try await download(for: Request(url: url), to: fileURL)
  }

  /// Saves the response's body in the file at a file URL.
  /// - Throws: A `ClientError`: `badRequest` if `fileURL` is not a file URL, or as from `SessionTask.download(to:)`.
  @_disfavoredOverload @discardableResult
  public func download(for request: Request, to fileURL: URL) async throws -> Response {
    try await task(with: request).download(to: fileURL)
  }
}

extension SessionTask {
  /// Saves the body in the file at a file URL, as the overload for a `FileLocation` does.
  /// - Throws: A `ClientError`: `badRequest` if `fileURL` is not a file URL, or as from that overload.
  @_disfavoredOverload @discardableResult
  public func download(to fileURL: URL) async throws -> Response {
    try await download(to: FileLocation(fileURL: fileURL))
  }
}

extension URL {
  /// Returns the path of a file URL.
  fileprivate func localPath() throws(ClientError) -> String {
    let parts = URLComponents(url: absoluteURL, resolvingAgainstBaseURL: true)
    // The system would end a path at a NUL, and so open another file.
    guard let parts, isFileURL, ["", "localhost"].contains(parts.encodedHost?.lowercased() ?? ""),
      !parts.path.isEmpty, !parts.path.utf8.contains(0)
    else { throw ClientError(.badRequest, "\(redacted.debugDescription) is not the URL of a file on this machine") }
    return parts.path
  }
}
