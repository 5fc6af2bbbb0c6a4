import FoundationEssentials
import SallyportClient

extension HeaderFields: JSONConvertible {
  /// Reads headers from an object, or a list of pairs.
  init(_ json: JSON) throws {
    self.init()
    for (name, value) in json.members.sorted(by: { $0.key < $1.key }) { try add(name, value.text) }
    for pair in json.elements.map(\.elements) { try add(pair[0].text, pair[1].text) }
  }

  var json: JSON { Dictionary(map { ($0.name.lowercased(), $0.value) }) { "\($0), \($1)" }.json }
}

extension Request: JSONConvertible {
  init(_ json: JSON, driver: Driver) throws {
    try self.init(
      url: json.url.asURL, method: json.method.string ?? "GET", headers: HeaderFields(json.headers),
      body: Body(json.body, driver: driver))
    cachePolicy = try CachePolicy(json.cachePolicy)
    timeout = json.timeout.duration
    handlesCookies = json.handlesCookies.bool ?? true
    originHeaders = try HeaderFields(json.originHeaders)
    acceptsTrailers = json.acceptsTrailers.bool ?? false
    if !json.trailers.isNull { trailers = { try HeaderFields(json.trailers) } }
    if json.challengeHandler.bool == true { challengeHandler = { try await driver.ask("requestChallenge", about: $0) } }
  }

  var json: JSON { ["url": url, "method": method, "headers": headers, "hasBody": body != nil] }
}

extension Request.Body {
  /// Reads a body: bytes, a file, or a stream of `count` times one `chunk`.
  init?(_ json: JSON, driver: Driver) throws {
    if let data = json.data {
      self = .data(data)
    } else if let chunk = json.chunk.data, let count = json.count.int {
      self = .stream(length: json.length.int) {
        nonisolated(unsafe) var chunks = repeatElement(chunk, count: count).makeIterator()
        return AsyncThrowingStream { chunks.next() }
      }
    } else if !json.isNull {
      self = .file(try FileLocation(json, driver: driver))
    } else {
      return nil
    }
  }
}

extension Request.CachePolicy {
  init?(_ json: JSON) throws {
    let all: [Self] = [
      .useProtocolCachePolicy, .reloadIgnoringLocalCacheData, .reloadRevalidatingCacheData, .returnCacheDataElseLoad,
      .returnCacheDataDontLoad,
    ]
    guard let policy = try json.choice(among: Dictionary(uniqueKeysWithValues: all.map { ("\($0)", $0) })) else {
      return nil
    }
    self = policy
  }
}

extension FileLocation {
  /// Reads a location: a path, or a `path` in the store of a `device`.
  init(_ json: JSON, driver: Driver) throws {
    self =
      try json.string.map { .path($0) }
      ?? .secure(json.path.text, in: driver.object(json.device, as: Device.self).store)
  }
}

extension Response: JSONConvertible {
  var json: JSON { ["url": url, "status": status, "headers": headers, "expectedLength": expectedLength] }
}

extension SessionTaskMetrics {
  var asJSON: JSON { try! JSONDecoder().decode(JSON.self, from: Data(json.utf8)) }
}
