import FoundationEssentials
import SallyportCrypto
import SallyportTransport
import SallyportWire

/// Saves a body as `NAME.part`, with what identifies its version in `NAME.resume`, and renames it when it is whole.
@Network struct Download {
  private struct Version: Codable, Equatable {
    /// A digest, since a URL may hold a secret.
    let url: String
    /// For `If-Range`.
    let validator: String
  }

  /// A store lets two handles of one process write to a file at once, which would mix two bodies.
  private static var partsInUse: [FileLocation] = []

  private let load: Load
  private let destination: FileLocation
  private let part: FileLocation
  private let note: FileLocation

  nonisolated init(_ load: Load, to destination: FileLocation) {
    self.load = load
    self.destination = destination
    part = destination.adding(".part")
    note = destination.adding(".resume")
  }

  func run() async throws -> Response {
    do { return try await save() } catch { throw load.job.failing(with: error) }
  }

  private func save() async throws -> Response {
    guard !load.hasStarted else { throw ClientError(.badRequest, "a download must be the first use of its task") }
    let address = load.request.url.absoluteString
    let url = Digest(of: address.utf8Span.span).hex
    load.request.headers.complete(with: ["Accept-Encoding": "identity"])
    load.request.cachePolicy = .reloadIgnoringLocalCacheData
    load.request.isStorable = false
    let isReplaceable = try await blocking { [destination] in destination.isReplaceable }
    let wantsWhole = load.request.headers["Range"] == nil
    let isResumable = load.request.method == "GET" && wantsWhole && isReplaceable
    let (response, offset) = try await resuming(isResumable ? await earlierPart(of: url) : nil)
    guard (200..<300).contains(response.status) else {
      load.job.end()
      return response
    }
    guard response.status != 206 || !wantsWhole || response.isRest(from: offset) else {
      throw ClientError(.httpProtocolError, "the server sent a part of the file when it was asked for all of it")
    }
    load.endsWithBody = false
    if isReplaceable {
      try await replaceDestination(with: response, from: offset, of: isResumable ? url : nil)
    } else {
      let file = try await blocking { [destination] in try destination.openForWriting(keeping: 0) }
      defer { file.stopWriting() }
      try await copyBody(to: file)
    }
    load.job.end()
    return response
  }

  private func copyBody(to file: any OpenFile) async throws {
    while let chunk = try await load.read() { try await blocking { try file.append(chunk) } }
  }

  /// Without a `url`, it can't be resumed.
  private func replaceDestination(with response: Response, from offset: Int, of url: String?) async throws {
    let version =
      response.isCompressed
      ? nil : url.flatMap { url in response.strongValidator.map { Version(url: url, validator: $0) } }
    guard !Self.partsInUse.contains(where: part.isSame) else { throw part.contention }
    Self.partsInUse.append(part)
    defer { Self.partsInUse.removeAll(where: part.isSame) }
    let file = try await blocking { [part, note] in
      // In this order, so that no crash leaves one version's bytes under the name of another.
      let file = try part.openForWriting(keeping: offset)
      if offset == 0 { try version.map { try note.write(JSONEncoder().encode($0)) } ?? note.remove() }
      return file
    }
    defer { file.stopWriting() }
    load.job.progress.withLock {
      $0.bytesReceived = offset
      $0.bytesExpectedToReceive = response.expectedLength.map { offset &+ $0 }
    }
    do { try await copyBody(to: file) } catch {
      try? await blocking { [part] in
        if version == nil, offset == 0 { try part.remove() } else { try file.synchronize() }
      }
      throw error
    }
    try await blocking { [part, note, destination] in
      try file.synchronize()
      try part.move(to: destination)
      try note.remove()
    }
  }

  private func earlierPart(of url: String) async -> (validator: String, size: Int)? {
    try? await blocking { [part, note] in
      let version = try JSONDecoder().decode(Version.self, from: note.openForReading().read(64 << 10) ?? Data())
      guard version.url == url, let size = try part.openForReading().size, size > 0 else { return nil }
      return (version.validator, size)
    }
  }

  /// Gives the response, and where in the file its body belongs.
  private func resuming(_ earlier: (validator: String, size: Int)?) async throws -> (Response, Int) {
    guard let earlier else { return (try await load.response(), 0) }
    let plain = load.request
    load.request.headers["Range"] = "bytes=\(earlier.size)-"
    load.request.headers["If-Range"] = earlier.validator
    let response = try await load.response()
    guard response.status == 206 || response.status == 416 else { return (response, 0) }
    if response.status == 206, response.isRest(from: earlier.size),
      response.strongValidator ?? earlier.validator == earlier.validator
    {
      return (response, earlier.size)
    }
    try await load.startOver()
    load.request = plain
    return (try await load.response(), 0)
  }
}

extension Response {
  /// RFC 9110 §13.1.5: a weak tag can't vouch for bytes, nor can a date within the second of the response.
  fileprivate var strongValidator: String? {
    if let tag = headers["ETag"] { return tag.hasPrefix("W/") ? nil : tag }
    guard let text = headers["Last-Modified"], let modified = unixTime(inHTTPDate: text),
      modified < headers["Date"].flatMap(unixTime(inHTTPDate:)) ?? .min
    else { return nil }
    return text
  }

  /// Whether `Content-Range` runs from there to the end.
  fileprivate func isRest(from offset: Int) -> Bool {
    let numbers = headers["Content-Range"]?.split { !$0.isNumber }.compactMap { Int($0) } ?? []
    return numbers.count == 3 && numbers[0] == offset && numbers[1] == numbers[2] - 1
      && expectedLength ?? numbers[2] - offset == numbers[2] - offset
  }
}
