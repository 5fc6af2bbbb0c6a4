import SallyportConfiguration
import SallyportPolicy
import SallyportProxy
import SallyportTransport
import SallyportWire

/// `GET /proxy.pac`, which anybody may fetch if `portal.pac` is set.
enum PACEndpoint {
  /// The body of the script for the rules that it was last asked for. It is made once for each reload, and not for each
  /// request.
  private static let cache = Locked<(accessList: AccessList, body: [UInt8])?>(nil)

  static func serve(_ request: LocalRequest, under configuration: Configuration) throws(LocalRequestError) {
    guard let gateway = configuration.publicURL?.server ?? Endpoint(request.authority, defaultPort: 443)
    else { throw LocalRequestError(400, "The request names no valid host.") }
    let preamble = Array(PACFile.preamble(gateway: gateway).utf8)
    let body = body(for: configuration.accessList)

    var head = ResponseHead(status: 200)
    head.addMissingDate()
    head.fields.append("Content-Type", PACFile.mediaType)
    head.fields.append("X-Content-Type-Options", "nosniff")
    head.fields.append("Cache-Control", "no-store")
    // A page of another site could otherwise run it as a script, and read the names.
    head.fields.append("Cross-Origin-Resource-Policy", "same-origin")
    head.contentLength = preamble.count + body.count
    head.hasBody = request.method != .head
    request.stream.respond(head)
    guard request.method != .head else { return request.stream.finishAndClose() }
    request.stream.send(preamble.span)
    BodyWriter.send(body, on: request.stream)
  }

  private static func body(for accessList: AccessList) -> [UInt8] {
    cache.withLock { cached in
      if let cached, cached.accessList === accessList { return cached.body }
      let body = Array((PACFile(for: accessList).body + "\n").utf8)
      cached = (accessList, body)
      return body
    }
  }
}

/// Sends bytes as fast as a stream takes them, and then closes it. A client that does not read holds no copy of them.
private final class BodyWriter: StreamDelegate {
  private static let chunkSize = 16 << 10

  private let stream: any IncomingStream
  private var rest: ArraySlice<UInt8>

  private init(_ bytes: [UInt8], on stream: any IncomingStream) {
    self.stream = stream
    rest = bytes[...]
  }

  static func send(_ bytes: [UInt8], on stream: any IncomingStream) {
    let writer = BodyWriter(bytes, on: stream)
    stream.delegate = writer
    writer.streamBecameWritable()
  }

  func streamBecameWritable() {
    while stream.isWritable, !rest.isEmpty {
      let chunk = rest.prefix(Self.chunkSize)
      rest = rest.dropFirst(chunk.count)
      stream.send(chunk.span)
    }
    if rest.isEmpty { stream.finishAndClose() }
  }

  func streamFailed(_ failure: StreamFailure) { stream.close() }
  func streamReceived(_ bytes: Bytes) {}
  func streamEnded(trailers: Fields?) {}
}
