import FoundationEssentials
import SallyportCrypto
import SallyportTransport
import SallyportWire

/// A download. It saves the body as `NAME.part`, with what identifies its version in `NAME.resume`, and renames it when
/// it is whole.
@NetworkActor struct Download {
  private struct Version: Codable, Equatable {
    /// A digest of the URL, since the URL itself may hold a secret.
    let url: String
    /// The validator to send in `If-Range`.
    let validator: String
    /// Whether `validator` is the Latin-1 reading of bytes that are not UTF-8.
    let isLatin1: Bool?
  }

  /// The partial files that this process is writing. A store lets two handles of one process write to a file at once,
  /// which would mix two bodies.
  private static var partsInUse: [FileLocation] = []

  private let loader: ResponseLoader
  private let destination: FileLocation
  private let part: FileLocation
  private let resumeInfo: FileLocation

  nonisolated init(_ loader: ResponseLoader, to destination: FileLocation) {
    self.loader = loader
    self.destination = destination
    part = destination.adding(".part")
    resumeInfo = destination.adding(".resume")
  }

  func run() async throws -> Response {
    do { return try await save() } catch { throw loader.job.fail(with: error) }
  }

  private func save() async throws -> Response {
    guard !loader.hasStarted else { throw ClientError(.badRequest, "a download must be the first use of its task") }
    let address = loader.request.url.absoluteString
    let url = Digest(of: address.utf8Span.span).hex
    loader.request.headers.complete(with: ["Accept-Encoding": "identity"])
    loader.request.cachePolicy = .reloadIgnoringLocalCacheData
    loader.request.isStorable = false
    let isReplaceable = try await blocking { [destination] in destination.isReplaceable }
    let wantsWhole = loader.request.headers["Range"] == nil
    let isResumable = loader.request.method == "GET" && wantsWhole && isReplaceable
    let (response, offset) = try await resuming(isResumable ? await earlierPart(of: url) : nil)
    guard (200..<300).contains(response.status) else {
      loader.job.end()
      return response
    }
    guard response.status != 206 || !wantsWhole || response.coversRemainder(from: offset) else {
      throw ClientError(.httpProtocolError, "the server sent a part of the file when it was asked for all of it")
    }
    loader.endsWithBody = false
    if isReplaceable {
      try await replaceDestination(with: response, from: offset, of: isResumable ? url : nil)
    } else {
      let file = try await blocking { [destination] in try destination.openForWriting(keeping: 0) }
      defer { file.stopWriting() }
      try await copyBody(to: file)
    }
    loader.job.end()
    return response
  }

  private func copyBody(to file: any OpenFile) async throws {
    let writer = BatchingFileWriter(file) { [job = loader.job] in _ = job.fail(with: $0) }
    do {
      while let chunk = try await loader.read() { try await writer.append(chunk) }
    } catch {
      // What has arrived is kept, for the next download to resume from.
      try? await writer.finish()
      throw error
    }
    try await writer.finish()
  }

  /// Writes the body to the partial file, and moves that to the destination. Without a `url`, it can't be resumed.
  private func replaceDestination(with response: Response, from offset: Int, of url: String?) async throws {
    let version =
      response.isCompressed
      ? nil
      : url.flatMap { url in
        response.headers.strongValidator.map { Version(url: url, validator: $0.text, isLatin1: $0.isLatin1) }
      }
    guard !Self.partsInUse.contains(where: part.isSame) else { throw part.contention }
    Self.partsInUse.append(part)
    defer { Self.partsInUse.removeAll(where: part.isSame) }
    let file = try await blocking { [part, resumeInfo] in
      // In this order, so that no crash leaves one version's bytes under the name of another.
      let file = try part.openForWriting(keeping: offset)
      if offset == 0 { try version.map { try resumeInfo.write(JSONEncoder().encode($0)) } ?? resumeInfo.remove() }
      return file
    }
    defer { file.stopWriting() }
    loader.job.progress.update {
      $0.bytesReceived = offset
      $0.bytesExpectedToReceive = response.expectedLength.map { offset &+ $0 }
    }
    do { try await copyBody(to: file) } catch {
      try? await blocking { [part] in
        if version == nil, offset == 0 { try part.remove() } else { try file.synchronize() }
      }
      throw error
    }
    try await blocking { [part, resumeInfo, destination] in
      try file.synchronize()
      try part.move(to: destination)
      try resumeInfo.remove()
    }
  }

  private func earlierPart(of url: String) async -> (validator: FieldValue, size: Int)? {
    try? await blocking { [part, resumeInfo] in
      let version = try JSONDecoder().decode(Version.self, from: resumeInfo.openForReading().read(64 << 10) ?? Data())
      guard version.url == url, let size = try part.openForReading().size, size > 0 else { return nil }
      return (FieldValue(version.validator, isLatin1: version.isLatin1 == true), size)
    }
  }

  /// Requests the rest of an earlier download, if there is one. Returns the response, and the offset at which its body
  /// belongs.
  private func resuming(_ earlier: (validator: FieldValue, size: Int)?) async throws -> (Response, Int) {
    guard let earlier else { return (try await loader.response(), 0) }
    let plain = loader.request
    loader.request.headers["Range"] = "bytes=\(earlier.size)-"
    loader.request.headers[exactly: "If-Range"] = earlier.validator
    let response = try await loader.response()
    guard response.status == 206 || response.status == 416 else { return (response, 0) }
    if response.status == 206, response.coversRemainder(from: earlier.size),
      response.headers.strongValidator ?? earlier.validator == earlier.validator
    {
      return (response, earlier.size)
    }
    try await loader.startOver()
    loader.request = plain
    return (try await loader.response(), 0)
  }
}

extension Response {
  /// Whether `Content-Range` runs from `offset` to the end.
  fileprivate func coversRemainder(from offset: Int) -> Bool {
    let numbers = headers["Content-Range"]?.split { !$0.isNumber }.compactMap { Int($0) } ?? []
    return numbers.count == 3 && numbers[0] == offset && numbers[1] == numbers[2] - 1
      && expectedLength ?? numbers[2] - offset == numbers[2] - offset
  }
}
